"""Whether a name that one of the price list's patterns matches is really that model's.

Many of the patterns are prefixes or substrings, so that deepseek-r1 takes in deepseek-r1:8b and the distilled models.
"""

import re
from collections.abc import Iterator
from typing import Any

from tokenserve.catalog.model_names import hosted_table

# As in us.anthropic.claude-sonnet-4-6. The list's pattern has already chosen the price for the region.
REGION_AND_MAKER = re.compile(r"^(?:[a-z-]{2,10}\.){1,2}(?=[a-z])")
FINE_TUNES_OWN_PART = re.compile(r"^(ft:[^:]*):.*|(\.ft)-.*")
RELEASE = re.compile(
    r"""(?: [-@] (?: \d{4}-\d\d-\d\d | \d\d-\d{4} | \d\d-\d\d | \d{3,4} | \d{8} | latest | preview | exp | default )
          | [-.] 0
          | -v[012] (?: [:.]\d )? | (?<=b)-1(?::0)? | :\d+k | \[1m\]
        ) (?= $ | [-@:.\[] )
        | [-@] $""",
    re.VERBOSE,
)


def is_named_by(entry: Any, name: str) -> bool:
    """`name` is in lower case."""
    models, model = {_model_in(entry.id)}, _model_in(name)
    for clause in _clauses(entry.match):
        [(kind, text)] = vars(clause).items()
        if kind != "regex" and not text.startswith("/"):
            models.add(_model_in(text))
        elif (text.endswith("$") or kind == "ends_with") and clause.is_match(name):
            return True  # Such a pattern leaves no room for another model's name.
    others = hosted_table()["other_names"].get(entry.id)
    return model in models or bool(others and re.fullmatch(others, model))


def _model_in(name: str) -> str:
    """A name without its region, date, revision and stage.

    >>> _model_in("eu.anthropic.claude-opus-4-1-20250805-v1:0"), _model_in("gemini-2.5-pro-preview-05-06")
    ('claude-opus-4-1', 'gemini-2.5-pro')
    """
    return RELEASE.sub("", FINE_TUNES_OWN_PART.sub(r"\1\2", REGION_AND_MAKER.sub("", name.lower())))


def _clauses(match: Any) -> Iterator[Any]:
    if parts := getattr(match, "or_", None) or getattr(match, "and_", None):
        for part in parts:
            yield from _clauses(part)
    else:
        yield match

"""How far a count can be trusted, by what recorded bills show. `python -m load.score_billing --write` makes the table.

The table has a row for each API, way of counting text and kind of request. In a row, each family of models that has
records of its own has its `typical_error`, and the models that it is `exact_for`.
"""

import re
from functools import cache
from importlib.resources import files
from typing import Any

import orjson

from tokenserve.billing.counting.conversation import Conversation
from tokenserve.billing.counting.providers.tables import FILES, families_in, family_of

DATED = re.compile(r"-(?:\d{4}-\d\d-\d\d|\d{8})$")
RULES = {"openai": "openai", "anthropic": "anthropic", "google": "gemini"}


@cache
def _table() -> dict[str, Any]:
    table: dict[str, Any] = orjson.loads(files(__package__).joinpath("accuracy.json").read_bytes())
    return table


def read_tables() -> None:
    """Reads every file that counting a request needs, so that no request has to open one."""
    _table()
    for file in FILES:
        families_in(file)


def accuracy_of(read: Conversation, provider: str, model: str, counter: str) -> tuple[str, float | None]:
    """Whether the count is exact or an estimate, and the mean relative error, if any was measured."""
    row = _table().get(row_name(read.api, counter, read.kind), {})
    if (evidence := row.get(measurable_family(read, provider, model))) is None:
        return "estimate", None
    return ("exact", 0.0) if undated(model) in evidence["exact_for"] else ("estimate", evidence["typical_error"])


def measurable_family(read: Conversation, provider: str, model: str) -> str | None:
    """The family whose records can speak for this count. None can if a part of it is left out or is a guess."""
    if read.not_counted or read.unmeasured:
        return None
    family = family_of("openai_images" if (provider, read.kind) == ("openai", "images") else RULES[provider], model)
    return family.name if family else None


def row_name(api: str, counter: str, kind: str) -> str:
    return f"{api} | {'own vocabulary' if counter.endswith('k_base') else counter} | {kind}"


def undated(model: str) -> str:
    return DATED.sub("", model)

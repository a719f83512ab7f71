"""A record's fields by name."""

import re
import unicodedata
from functools import lru_cache
from typing import Any

from tokenserve.base.records.json_values import unpacked

MISSING: Any = object()
NOT_PART_OF_A_NAME = re.compile(r"[\s_@-]")


@lru_cache(maxsize=4096)
def _plain_name(name: str) -> str:
    return NOT_PART_OF_A_NAME.sub("", unicodedata.normalize("NFC", name).lower())


def plain_name(name: str) -> str:
    """A name without the differences between one writer and another.

    >>> {plain_name(name) for name in ("prompt_tokens", "promptTokens", "Prompt Tokens")}
    {'prompttokens'}
    """
    return _plain_name(name[:200])


def value_at(record: Any, path: str) -> Any:
    """The value at a dotted path, or MISSING. A key may have dots of its own, and a cell may hold JSON.

    >>> value_at({"tags": ["a"], "span": {"service.name": "ads"}}, "span.service.name"), value_at({"Team": 1}, "team")
    ('ads', 1)
    """
    if type(record) is dict and path in record:
        return record[path]
    record = unpacked(record)
    if isinstance(record, list):
        record = {str(index): item for index, item in enumerate(record)}
    if not isinstance(record, dict):
        return MISSING
    for key, rest in _ways_into(tuple(record), path):
        if (found := value_at(record[key], rest) if rest else record[key]) is not MISSING:
            return found
    return MISSING


@lru_cache(maxsize=256)
def _ways_into(keys: tuple[str, ...], path: str) -> list[tuple[str, str]]:
    """Each key that the path may start with, and what is left of the path. Exact spellings come first."""
    parts = path.split(".")
    cuts = [(".".join(parts[:end]), ".".join(parts[end:])) for end in range(len(parts), 0, -1)]
    exact = [(first, rest) for first, rest in cuts if first in keys]
    return exact + [(key, rest) for first, rest in cuts for key in keys if plain_name(key) == plain_name(first)]

"""How far a count can be trusted, by what recorded bills show. `python -m load.score_billing --write` makes the table.

The table has a row for each API, way of counting text and kind of request. In a row, each family of models that has
records of its own has its `typical_error`, and the models that it is `exact_for`.
"""

import re
from functools import cache
from pathlib import Path
from typing import Any

import orjson

from tokenserve.billing.counting.conversation import Conversation, TextCounter
from tokenserve.billing.counting.providers.tables import FILES, families_in, family_of
from tokenserve.billing.counting.token_weights import WeightedCounter
from tokenserve.billing.counting.token_weights import table as weights_table

DATED = re.compile(r"-(?:\d{4}-\d\d-\d\d|\d{8})$")
RULES = {"openai": "openai", "anthropic": "anthropic", "google": "gemini"}


@cache
def _table() -> dict[str, Any]:
    table: dict[str, Any] = orjson.loads(Path(__file__).with_name("accuracy.json").read_bytes())
    return table


def read_tables() -> None:
    """Reads every file that counting a request needs, so that no request has to open one."""
    _table()
    weights_table()
    for file in FILES:
        families_in(file)


def accuracy_of(read: Conversation, provider: str, model: str, counter: str) -> tuple[str, float | None]:
    """Whether the count is exact or an estimate, and the mean relative error, if any was measured."""
    row = _table().get(row_name(read.api, counter, read.kind), {})
    if (evidence := row.get(measurable_family(read, provider, model))) is None:
        return "estimate", None
    return ("exact", 0.0) if undated(model) in evidence["exact_for"] else ("estimate", evidence["typical_error"])


def error_with_text(billed_error: float | None, count: TextCounter, total: int) -> float | None:
    """The recorded bills are mostly English, so a request's own text may have a larger error, or an unmeasured one."""
    if billed_error is None or not isinstance(count, WeightedCounter):
        return billed_error
    if (error := count.typical_error()) is None:
        return None
    return max(billed_error, round(error * min(count.counted / max(total, 1), 1), 4))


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

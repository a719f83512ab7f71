"""What recorded bills show of each kind of request. `python -m load.score_billing --write` makes the table."""

import re
from functools import cache
from importlib.resources import files
from typing import Any

import orjson

DATED = re.compile(r"-(?:\d{4}-\d\d-\d\d|\d{8})$")


@cache
def _table() -> dict[str, Any]:
    table: dict[str, Any] = orjson.loads(files(__package__).joinpath("accuracy.json").read_bytes())
    return table


def row_name(api: str, counter: str, kind: str) -> str:
    return f"{api} | {'own vocabulary' if counter.endswith('k_base') else counter} | {kind}"


def undated(model: str) -> str:
    return DATED.sub("", model)


def accuracy_of(api: str, counter: str, kind: str, model: str, complete: bool) -> tuple[str, float | None]:
    """Whether it is exact or an estimate, and the mean relative error, if any was measured."""
    row = _table().get(row_name(api, counter, kind))
    if row is None or not complete:
        return "estimate", None
    return ("exact", 0.0) if undated(model) in row["exact_for"] else ("estimate", row["typical_error"])

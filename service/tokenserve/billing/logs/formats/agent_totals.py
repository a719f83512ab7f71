"""What the coding agents' formats have in common: their running totals, and lines that name no model."""

from collections import Counter
from dataclasses import replace

from tokenserve.billing.logs.calls import Call
from tokenserve.billing.logs.options import UNNAMED, BillOptions
from tokenserve.billing.logs.usage import RecordedUsage, checked

INPUT_PARTS = ("cache_read_tokens", "cache_write_tokens")
PARTS = {"output_reasoning_tokens": "output_tokens", "cache_write_1h_tokens": "cache_write_tokens"}

Counts = Counter[str]


def model_or_unnamed(model: object, options: BillOptions) -> str:
    return model if type(model) is str and model else options.model or options.as_model or UNNAMED


def text_in(value: object) -> str:
    return value if type(value) is str else ""


def counts_of(usage: dict[str, int]) -> Counts:
    """Its input leaves out the cached tokens, so that each count of a total only ever grows.

    >>> counts_of({"input_tokens": 30, "cache_read_tokens": 20})
    Counter({'cache_read_tokens': 20, 'input_tokens': 10})
    """
    counts = Counter(usage)
    counts["input_tokens"] -= sum(counts[unit] for unit in INPUT_PARTS)
    del counts["cache_write_5m_tokens"]  # A write has that price unless it is said to last an hour.
    return +counts


def tokens_in(counts: Counts) -> int:
    return sum(counts[unit] for unit in ("input_tokens", *INPUT_PARTS, "output_tokens"))


def sum_like(call: Call, counts: Counts) -> Call:
    """A call for some requests whose number and sizes the log does not give."""
    assert call.recorded
    usage = {"input_tokens": 0, "output_tokens": 0} | counts
    usage["input_tokens"] += sum(counts[unit] for unit in INPUT_PARTS)
    usage |= {part: min(counts[part], counts[whole]) for part, whole in PARTS.items()}
    recorded: RecordedUsage = checked(usage, call.recorded.unknown)
    return replace(call, recorded=recorded, identity=None, own_cost=None, is_long=False)

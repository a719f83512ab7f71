"""Tells the records that are sound, but stand for nothing that is billed."""

from tokenserve.base.fields import Json
from tokenserve.base.records.fields import value_at
from tokenserve.billing.logs.calls import NotBilled as NotBilled
from tokenserve.billing.logs.key_roles import LogObject
from tokenserve.billing.logs.old_usage import unit_spelled
from tokenserve.billing.logs.values import is_true

FAILED = "the request failed, and so was not billed"
NO_CALL = "it is not a call to a model"
FAILED_STATUSES = ("error", "failed", "failure")


def check_billed(record: Json) -> None:
    """These have counts of tokens, and are not billed all the same."""
    is_litellms = "call_type" in record or "spend" in record or "response_cost" in record
    if is_litellms and record.get("status") == "failure":
        raise NotBilled(FAILED)
    # Elsewhere, beside a count of cached tokens, a hit is one in the provider's cache.
    if "cache_hit" in record and is_true(record["cache_hit"]) and (is_litellms or not _counts_cached_tokens(record)):
        raise NotBilled("the gateway answered it from its own cache")
    # LangSmith repeats a call's counts in each run around it.
    if record.get("run_type") not in (None, "llm", "embedding"):
        raise NotBilled(NO_CALL)
    if ("first_price_date" in record and "estimated_share" in record) or ("findings" in record and "by" in record):
        raise NotBilled("it is part of an earlier report")


def _counts_cached_tokens(record: Json) -> bool:
    return any(isinstance(value, dict) or unit_spelled(key) == "cache_read_tokens" for key, value in record.items())


def has_failed(record: Json) -> bool:
    """For a record that has no usage."""
    statuses = [
        str(value_at(record, path)).strip().lower() for path in ("response.status_code", "status_code", "status")
    ]
    has_error_status = any(each in FAILED_STATUSES or (len(each) == 3 and "400" <= each <= "599") for each in statuses)
    has_error = record.get("error") not in (None, "", {}, False) or isinstance(value_at(record, "response.error"), dict)
    return has_error_status or has_error or value_at(record, "result.type") in ("errored", "canceled", "expired")


def is_a_row_of_totals(row: LogObject, model: str | None, has_time: bool) -> bool:
    """People add one under a table, or under each group in it, and it would double the bill."""
    if model or has_time:
        return bool(model and _is_a_totals_label(model))
    cells = [row.fields[key] for key in row.roles.others]
    is_unlabelled = bool(row.roles.time) and all(cell == "" for cell in cells)
    return is_unlabelled or any(isinstance(cell, str) and _is_a_totals_label(cell) for cell in cells)


def _is_a_totals_label(text: str) -> bool:
    label = text.strip(" :").lower()
    return label in ("total", "totals", "subtotal", "sum") or label.endswith(" total")

"""Tells the lines that are sound, but stand for nothing that is billed."""

from tokenserve.base.fields import Json
from tokenserve.base.records.fields import value_at
from tokenserve.billing.logs.calls import NotBilled
from tokenserve.billing.logs.own.usage_names import unit_spelled
from tokenserve.billing.logs.values import is_true

FAILED_STATUSES = ("error", "failed", "failure")


def check_billed(record: Json) -> None:
    """These have counts of tokens, and are not billed all the same."""
    # Beside a count of cached tokens, a hit is one in the provider's cache.
    if is_true(record.get("cache_hit")) and not _counts_cached_tokens(record):
        raise NotBilled("the gateway answered it from its own cache")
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
    return has_error_status or has_error

"""Tells the lines that are sound, but stand for nothing that is billed."""

from tokenserve.base.fields import Json
from tokenserve.base.records.fields import value_at
from tokenserve.billing.logs.calls import FAILED, NotBilled
from tokenserve.billing.logs.own.key_roles import LogObject, ObjectPath, first_in
from tokenserve.billing.logs.own.usage_names import unit_spelled
from tokenserve.billing.logs.values import is_true
from tokenserve.errors import InvalidLog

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


def check_has_a_request(line: LogObject, request: ObjectPath) -> None:
    """For a line that has no usage. It passes only if it has a request that was not turned away."""
    if _has_failed(line.fields):
        raise NotBilled(FAILED)
    if request:
        return
    if line.roles.requests and line.roles.usage_columns and not first_in((line,), "model")[0]:
        raise NotBilled("it is a period with no requests")
    raise InvalidLog("it has no usage and no request", remedy="name them with --usage-field or --request-field")


def _has_failed(record: Json) -> bool:
    statuses = [
        str(value_at(record, path)).strip().lower() for path in ("response.status_code", "status_code", "status")
    ]
    has_error_status = any(each in FAILED_STATUSES or (len(each) == 3 and "400" <= each <= "599") for each in statuses)
    has_error = record.get("error") not in (None, "", {}, False) or isinstance(value_at(record, "response.error"), dict)
    return has_error_status or has_error

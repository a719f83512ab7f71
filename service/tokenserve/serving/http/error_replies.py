"""Errors as HTTP replies. Only this module knows statuses."""

from collections.abc import Callable
from typing import Any

from tokenserve import errors
from tokenserve.errors import TokenserveError
from tokenserve.serving.runner.remedies import SERVER_REMEDIES


class NotFound(TokenserveError):
    code = "not_found"


class MethodNotAllowed(TokenserveError):
    code = "method_not_allowed"

    def __init__(self, allowed: str) -> None:
        super().__init__(f"this route takes {allowed}")
        self.allowed = allowed


STATUSES: dict[type[TokenserveError], int] = {
    errors.UnreadableBody: 400,
    errors.Unauthorized: 401,
    errors.UnknownModel: 404,
    errors.ModelUnavailable: 404,
    NotFound: 404,
    MethodNotAllowed: 405,
    errors.SlowBody: 408,
    errors.LimitExceeded: 413,
    errors.InvalidField: 422,
    errors.CallerLeft: 499,  # Only the log and the metrics see it.
    errors.Overloaded: 503,
}
HEADERS = {401: b"www-authenticate: Bearer\r\n", 503: b"retry-after: 1\r\n"}

REMEDIES: errors.Remedies = {
    **SERVER_REMEDIES,
    errors.NoPublicVocabulary: "use /v1/count or /v1/estimate",
}

# An error's status and body in one dialect.
ErrorShape = Callable[[TokenserveError], tuple[int, Any]]


def status_of(error: TokenserveError) -> int:
    return error.look_up(STATUSES, 500)


def message_of(error: TokenserveError) -> str:
    return error.worded(REMEDIES)


def foreign_status(error: TokenserveError, as_bad_request: tuple[int, ...] = (413, 422)) -> int:
    """Other servers answer 400 where the native routes are more specific."""
    return 400 if status_of(error) in as_bad_request else status_of(error)


def headers_for(error: TokenserveError) -> bytes:
    if isinstance(error, MethodNotAllowed):
        return b"allow: %b\r\n" % error.allowed.encode()
    return HEADERS.get(status_of(error), b"")


def native_error(error: TokenserveError) -> tuple[int, Any]:
    fields: dict[str, Any] = {"code": error.code, "message": message_of(error), "param": error.param}
    if error.limit is not None:
        fields["limit"] = error.limit
    return status_of(error), {"error": fields}

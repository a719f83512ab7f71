"""Errors as HTTP replies. Only this module knows statuses."""

import difflib
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, ValidationError

from tokenserve import errors
from tokenserve.errors import InvalidField, TokenserveError, excerpt


class NotFound(TokenserveError):
    code = "not_found"


class MethodNotAllowed(TokenserveError):
    code = "method_not_allowed"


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
    errors.Overloaded: 503,
}
HEADERS = {401: (b"www-authenticate", b"Bearer"), 408: (b"connection", b"close"), 503: (b"retry-after", b"1")}

# An error's status and body in one dialect.
ErrorShape = Callable[[TokenserveError], tuple[int, Any]]


def status_of(error: TokenserveError) -> int:
    return next((STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES), 500)


def headers_for(error: TokenserveError) -> list[tuple[bytes, bytes]]:
    return [header] if (header := HEADERS.get(status_of(error))) else []


def native_error(error: TokenserveError) -> tuple[int, Any]:
    fields: dict[str, Any] = {"code": error.code, "message": error.message, "param": error.param}
    if error.limit is not None:
        fields["limit"] = error.limit
    return status_of(error), {"error": fields}


def invalid_field(error: ValidationError, schema: type[BaseModel]) -> InvalidField:
    problems = error.errors(include_url=False, include_input=False)
    # A misspelt field also makes the right one missing, and the misspelling is the more useful to hear of.
    problem = next((problem for problem in problems if problem["type"] == "extra_forbidden"), problems[0])
    param = "".join(f"[{part}]" if isinstance(part, int) else f".{part[:64]}" for part in problem["loc"]).lstrip(".")
    if problem["type"] == "extra_forbidden":
        nearest = difflib.get_close_matches(param, schema.model_fields, n=1)
        hint = f"did you mean {nearest[0]}?" if nearest else f"the fields are {', '.join(schema.model_fields)}"
        return InvalidField(f"there is no field {excerpt(param)}; {hint}", param=param)
    if problem["type"] == "missing":
        return InvalidField(f"{param} is required", param=param)
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
    return InvalidField(f"{param} {reason}" if param else reason, param=param or None)

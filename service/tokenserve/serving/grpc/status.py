"""Errors as gRPC's statuses, and the trailers that carry them."""

from enum import IntEnum
from urllib.parse import quote

from tokenserve import errors
from tokenserve.errors import TokenserveError
from tokenserve.serving.runner.remedies import SERVER_REMEDIES

Metadata = list[tuple[bytes, bytes]]

UNENCODED = bytes(range(0x20, 0x7F)).replace(b"%", b"")
# Encoding can triple this, and clients may refuse trailers of over 8 KiB.
LONGEST_MESSAGE_BYTES = 2000


class Status(IntEnum):
    """Those that we use."""

    OK = 0
    CANCELLED = 1
    INVALID_ARGUMENT = 3
    DEADLINE_EXCEEDED = 4
    NOT_FOUND = 5
    RESOURCE_EXHAUSTED = 8
    UNIMPLEMENTED = 12
    INTERNAL = 13
    UNAVAILABLE = 14
    UNAUTHENTICATED = 16


class UnknownMethod(TokenserveError):
    code = "not_found"


class UnknownService(TokenserveError):
    code = "not_found"


class UnknownCompression(errors.UnreadableBody):
    pass


class ProtocolViolation(errors.UnreadableBody):
    """No gRPC library would have sent this."""


STATUSES: dict[type[TokenserveError], Status] = {
    errors.UnreadableBody: Status.INVALID_ARGUMENT,
    errors.InvalidField: Status.INVALID_ARGUMENT,
    errors.Unauthorized: Status.UNAUTHENTICATED,
    errors.UnknownModel: Status.NOT_FOUND,
    errors.ModelUnavailable: Status.NOT_FOUND,
    UnknownService: Status.NOT_FOUND,
    errors.SlowBody: Status.DEADLINE_EXCEEDED,
    errors.CallerLeft: Status.DEADLINE_EXCEEDED,
    errors.LimitExceeded: Status.RESOURCE_EXHAUSTED,
    errors.Overloaded: Status.UNAVAILABLE,
    UnknownMethod: Status.UNIMPLEMENTED,
    UnknownCompression: Status.UNIMPLEMENTED,
    ProtocolViolation: Status.INTERNAL,
}
REMEDIES: errors.Remedies = {
    **SERVER_REMEDIES,
    errors.NoPublicVocabulary: "use Count or Estimate",
    errors.InvalidJson: "a field whose name ends in _json takes a JSON object",
}


def status_of(error: TokenserveError) -> Status:
    return error.look_up(STATUSES, Status.INTERNAL)


def error_trailers(error: TokenserveError) -> Metadata:
    return [
        (b"grpc-status", b"%d" % status_of(error)),
        (b"grpc-message", percent_encoded(error.worded(REMEDIES))),
        (b"tokenserve-code", error.code.encode()),
    ]


def percent_encoded(message: str) -> bytes:
    r"""A header's value cannot start or end with a space.

    >>> percent_encoded("100% é\n ")
    b'100%25 %C3%A9%0A'
    """
    start = message.encode(errors="replace")[:LONGEST_MESSAGE_BYTES].decode(errors="ignore")
    return quote(start.strip(" "), UNENCODED).encode()

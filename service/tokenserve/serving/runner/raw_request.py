"""What a protocol hands the runner: a request as it arrived, with the ways to read it and to write its reply."""

from typing import TYPE_CHECKING, Any, Protocol

from tokenserve.errors import TokenserveError
from tokenserve.serving.operations.context import Operation, Request
from tokenserve.serving.runner.request_state import RequestState


class Decompressor(Protocol):
    inflated: bytearray
    done: bool

    def step(self, size: int) -> None: ...


class RawRequest:
    """Each protocol has a subclass. `Runner.answer` decides when each method is called, and on which thread."""

    if TYPE_CHECKING:  # Cython would take these for a second declaration of what the .pxd has.
        state: RequestState
        operation: Operation
        url: bytes  # With its query. For gRPC, it is the method's path.
        body: bytes | bytearray

    def may_be_compressed(self) -> bool:
        return False

    def decompressor(self) -> Decompressor | None:
        """None if the body is not compressed."""
        return None

    def parsed_size(self) -> tuple[int, int]:
        """How many values the body has, and the bytes that it will take once it is read."""
        raise NotImplementedError

    def read(self) -> Request:
        raise NotImplementedError

    def serialize(self, result: Any) -> bytes:
        """What the operation gave, as the body of a reply."""
        raise NotImplementedError

    def reply(self, body: bytes) -> Any:
        raise NotImplementedError

    def error_reply(self, error: TokenserveError) -> Any:
        raise NotImplementedError

"""One HTTP request, from its first byte until its reply has been sent."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from tokenserve.errors import TokenserveError
from tokenserve.serving.http.error_replies import ErrorShape, native_error
from tokenserve.serving.runner.request_state import RequestState

if TYPE_CHECKING:
    from tokenserve.serving.http.body_route import BodyRoute

# A status, the header lines that are particular to this reply, and a body.
HttpResponse = tuple[int, bytes, bytes]


class HttpRequest:
    def __init__(self) -> None:
        # The reader fills these in.
        self.method = self.url = b""
        self.headers: dict[bytes, bytes] = {}  # By lower-case name.
        self.body: bytes | bytearray = b""
        self.keep_alive = True
        self.head_bytes = 0
        self.has_head = self.is_whole = False

        # The dispatcher fills these in.
        self.state: RequestState
        self.is_prechecked = False
        self.path, self.query = "", b""
        self.path_params: Mapping[str, str] = {}
        self.route: BodyRoute | None = None
        self.error_shape: ErrorShape = native_error
        self.cors_lines = b""
        self.wants_body = True
        self.refusal: TokenserveError | None = None  # Why it will be refused, if that is known before it is answered.

    def refuse(self, error: TokenserveError) -> None:
        """The rest of its body is thrown away as it arrives."""
        self.refusal, self.wants_body, self.body = self.refusal or error, False, b""

    @property
    def declared_bytes(self) -> int:
        """httptools has checked that this is a number of 64 bits, but allows more leading zeros than Python does."""
        return int(self.headers.get(b"content-length", b"").lstrip(b"0") or 0)

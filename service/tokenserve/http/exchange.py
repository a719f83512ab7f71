"""One HTTP request, from its first byte until its reply has been sent."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from tokenserve.errors import TokenserveError
from tokenserve.http.problems import ErrorShape, native_error
from tokenserve.runner.call import Call

if TYPE_CHECKING:
    from tokenserve.http.routing import BodyRoute

# A status, the header lines that are particular to this reply, and a body.
Reply = tuple[int, bytes, bytes]


class Exchange:
    """One is made for every request, so what most of them leave alone is a default on the class."""

    # The reader fills these in.
    method = b""
    url = b""
    body: bytes | bytearray = b""
    keep_alive = True
    head_bytes = 0
    has_head = False
    is_whole = False

    # The gateway fills these in.
    call: Call
    is_screened = False
    path = ""
    query = b""
    path_params: Mapping[str, str] = {}
    route: "BodyRoute | None" = None
    error_shape: ErrorShape = staticmethod(native_error)
    wants_body = True
    refusal: TokenserveError | None = None  # Why it will be refused, if that is known before it is answered.

    def __init__(self) -> None:
        self.headers: dict[bytes, bytes] = {}  # By lower-case name.

    def refuse(self, error: TokenserveError) -> None:
        """The rest of its body is thrown away as it arrives."""
        self.refusal, self.wants_body, self.body = self.refusal or error, False, b""

    @property
    def waits_to_continue(self) -> bool:
        return self.headers.get(b"expect", b"").lower() == b"100-continue"

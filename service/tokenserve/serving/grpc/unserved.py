"""Requests that are for none of our methods."""

from typing import TYPE_CHECKING

from tokenserve.errors import excerpt
from tokenserve.serving.grpc.call import Call
from tokenserve.serving.grpc.status import UnknownMethod
from tokenserve.serving.runner.admission import Headers

if TYPE_CHECKING:
    from tokenserve.serving.grpc.connection import Connection


class UnknownCall(Call):
    def __init__(self, connection: "Connection", stream_id: int, headers: Headers) -> None:
        super().__init__(connection, stream_id, headers, limit=0, is_stream=False)

    def on_start(self) -> None:
        path = self.headers.get(b":path", b"").decode("latin-1")
        raise UnknownMethod(f"there is no method {excerpt(path)}", remedy="the reflection service lists them")


class OtherRequest(UnknownCall):
    """It is not gRPC. Its client would take gRPC's errors for success, since they have HTTP's status 200."""

    def on_start(self) -> None:
        is_post = self.headers[b":method"] == b"POST"
        headers = [(b":status", b"415")] if is_post else [(b":status", b"405"), (b"allow", b"POST")]
        self.is_ended = True
        self.connection.h2.send_response(self.stream_id, headers, end_stream=True)

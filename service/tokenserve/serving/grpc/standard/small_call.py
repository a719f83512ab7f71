"""What the calls of the standard services share."""

from typing import TYPE_CHECKING, Any

from tokenserve.errors import BodyTooLarge
from tokenserve.serving.grpc.call import Call
from tokenserve.serving.grpc.framing import Message
from tokenserve.serving.grpc.translation import parsed
from tokenserve.serving.runner.admission import Headers

if TYPE_CHECKING:
    from tokenserve.serving.grpc.connection import Connection

# A message holds little more than a name.
MAX_MESSAGE_BYTES = 4 << 10


class SmallCall(Call):
    def __init__(self, connection: "Connection", stream_id: int, headers: Headers, is_stream: bool = False) -> None:
        super().__init__(connection, stream_id, headers, MAX_MESSAGE_BYTES, is_stream)

    def read(self, message: Message, kind: Any) -> Any:
        inflater = self.begin_inflating(message)
        if inflater and not inflater.done:
            raise BodyTooLarge(limit=MAX_MESSAGE_BYTES)
        return parsed(inflater.inflated if inflater else message, kind)

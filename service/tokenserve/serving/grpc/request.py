"""A gRPC message, as the runner reads it and replies to it."""

from typing import Any, NamedTuple

from pydantic import BaseModel

from tokenserve.errors import TokenserveError
from tokenserve.serving.grpc.translation import fill, message_costs, request_from
from tokenserve.serving.operations.context import Operation
from tokenserve.serving.operations.replies import Reply
from tokenserve.serving.operations.streams import StreamStep
from tokenserve.serving.runner.raw_request import RawRequest
from tokenserve.serving.runner.request_state import RequestState


class Method(NamedTuple):
    request_type: Any  # The classes of its messages.
    response_type: Any
    schema: type[BaseModel]
    operation: Operation


class GrpcRequest(RawRequest):
    """Its reply is a message's bytes, or an error."""

    def __init__(self, state: RequestState, method: Method) -> None:
        self.state, self.operation, self.url, self.body = state, method.operation, state.route.encode(), b""
        self._method = method

    def parsed_size(self) -> tuple[int, int]:
        return message_costs(bytes(self.body), self._method.request_type, self.state.settings)

    def read(self) -> Any:
        request = request_from(bytes(self.body), self._method.request_type, self._method.schema, self.state.settings)
        self.state.asked_model = self.state.asked_model or getattr(request, "model", None)
        return request

    def serialize(self, result: Reply) -> Any:
        return fill(self._method.response_type(), result).SerializeToString()

    def reply(self, body: bytes) -> bytes:
        self.body, self.state.as_sent = b"", None  # A stream may now be idle for minutes.
        return body

    def error_reply(self, error: TokenserveError) -> TokenserveError:
        self.body = b""
        return error


class DecodeStreamRequest(GrpcRequest):
    """It stands for each message of a stream in turn. The first one chooses the model."""

    start: StreamStep | None = None

    def read(self) -> StreamStep:
        request = super().read()
        if self.start is None:
            model = request.model_in(self.state)
            self.start = StreamStep(model, model.stream_decoder(skip_special_tokens=request.skip_special_tokens))
        return StreamStep(self.start.model, self.start.stream, request.ids)

    def serialize(self, result: Reply) -> Any:
        """Every message gets a reply, but the end of the stream gets one only if some text was held back."""
        return super().serialize(result) if result["text"] or self.operation is self._method.operation else b""

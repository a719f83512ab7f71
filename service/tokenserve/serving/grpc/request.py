"""A gRPC message, as the runner reads it and replies to it."""

from functools import lru_cache
from typing import Any

from tokenserve.errors import TokenserveError
from tokenserve.serving.grpc.framing import Message
from tokenserve.serving.grpc.methods import COUNT, DECODE_STREAM, Method
from tokenserve.serving.grpc.translation import fill, ids_in, message_costs, parsed, request_from, serialized
from tokenserve.serving.grpc.wire import LONGEST_ONE_BYTE_LENGTH, length_delimited_tag
from tokenserve.serving.http.bodies.compression import Gunzip
from tokenserve.serving.operations.replies import Reply
from tokenserve.serving.operations.streams import StreamStep
from tokenserve.serving.runner.raw_request import RawRequest
from tokenserve.serving.runner.request_state import RequestState

TEXT_TAG = length_delimited_tag(DECODE_STREAM.response_type.TEXT_FIELD_NUMBER)
COUNT_FIELDS = ("model", "vocabulary", "count", "accuracy")


@lru_cache(maxsize=4096)
def _count_reply(*values: Any) -> Any:
    """Short texts have few different counts, and making a message takes as long as counting one."""
    return fill(COUNT.response_type(), dict(zip(COUNT_FIELDS, values, strict=True))).SerializeToString()


class GrpcRequest(RawRequest):
    """Its reply is a message's bytes, or an error."""

    def __init__(self, state: RequestState, method: Method) -> None:
        self.state, self.operation, self.url, self.body = state, method.operation, method.path, b""
        self._method = method
        self._inflater: Gunzip | None = None

    def take(self, message: Message, inflater: Gunzip | None) -> None:
        """The runner finishes an inflation that is not done."""
        if inflater is not None and inflater.done:
            self.body, self._inflater = inflater.inflated, None
        else:
            self.body, self._inflater = message, inflater

    def may_be_compressed(self) -> bool:
        return self._inflater is not None

    def decompressor(self) -> Gunzip | None:
        inflater, self._inflater = self._inflater, None
        return inflater

    def parsed_size(self) -> tuple[int, int]:
        return message_costs(self.body, self._method.request_type, self.state.settings)

    def read(self) -> Any:
        return request_from(self.body, self._method, self.state)

    def serialize(self, result: Reply) -> Any:
        if self._method is COUNT and tuple(result) == COUNT_FIELDS:
            return _count_reply(*result.values())
        return serialized(self._method.response_type, result)

    def reply(self, body: bytes) -> bytes:
        self.body, self.state.as_sent = b"", None  # A stream may now be idle for minutes.
        return body

    def error_reply(self, error: TokenserveError) -> TokenserveError:
        self.body, self.state.as_sent = b"", None
        return error


class DecodeStreamRequest(GrpcRequest):
    """It stands for each message of a stream in turn. The first one chooses the model and the options."""

    def __init__(self, state: RequestState, method: Method) -> None:
        GrpcRequest.__init__(self, state, method)
        self._step: StreamStep | None = None
        self._before_text = b""

    def read(self) -> StreamStep:
        if self._step is not None:
            self._step.ids = ids_in(parsed(self.body, self._method.request_type), self.state.settings)
            return self._step
        request = GrpcRequest.read(self)
        model = request.model_in(self.state)
        self._step = StreamStep(
            model, model.stream_decoder(skip_special_tokens=request.skip_special_tokens), request.ids
        )
        return self._step

    def serialize(self, result: Reply) -> Any:
        """The end of the stream has no reply unless some text was held back."""
        assert self._step is not None
        self._step.ids = ()
        if not result["text"] and self.operation is not self._method.operation:
            return b""
        text = result["text"].encode()
        if not 0 < len(text) <= LONGEST_ONE_BYTE_LENGTH:
            return self._method.response_type(**result).SerializeToString()
        # Making a message takes as long as decoding an id. Its other fields never change, and the text comes last.
        if not self._before_text:
            self._before_text = self._method.response_type(**result | {"text": ""}).SerializeToString() + TEXT_TAG
        return self._before_text + len(text).to_bytes() + text

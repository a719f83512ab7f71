"""The calls of tokenserve.v1.Tokenizer. Each checks its key, hands its messages to the runner, and is logged."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING, Any

from ngh2 import NeverIndexedHeader

from tokenserve.errors import CallerLeft, TokenserveError
from tokenserve.serving.grpc.call import Call
from tokenserve.serving.grpc.framing import Message
from tokenserve.serving.grpc.methods import DECODE_STREAM, UNARY, Method
from tokenserve.serving.grpc.request import DecodeStreamRequest, GrpcRequest
from tokenserve.serving.grpc.status import Metadata, Status, status_of
from tokenserve.serving.operations import streams
from tokenserve.serving.runner.admission import UNCOUNTED_BYTES, Headers

if TYPE_CHECKING:
    from tokenserve.serving.grpc.connection import Connection

OK = Status.OK.name


class TokenizerCall(Call):
    def __init__(self, method: Method, connection: "Connection", stream_id: int, headers: Headers) -> None:
        self._runner, is_stream = connection.runner, method is DECODE_STREAM
        self._state = state = self._runner.begin(headers)
        state.route, state.client = method.route, connection.client
        self._raw = DecodeStreamRequest(state, method) if is_stream else GrpcRequest(state, method)
        Call.__init__(self, connection, stream_id, headers, state.settings.max_body_bytes, is_stream)

    def on_start(self) -> None:
        self._runner.admission.check_key(self.headers)

    def on_request(self, message: Message) -> None:
        self._raw.take(message, self.begin_inflating(message))
        self._answer()

    def on_reply(self, reply: bytes) -> None:
        self.send(reply)
        self.end(None)

    def on_end(self, error: TokenserveError | None) -> Metadata:
        state = self._state
        # An id is never repeated, so it is kept out of HPACK's table. The class's own constructor is slow.
        trailers: Metadata = [tuple.__new__(NeverIndexedHeader, (b"x-request-id", state.id.encode()))]
        self._raw.take(b"", None)
        if error is None:
            trailers.append((b"x-cache", state.cache_source.encode()))
            self._runner.finish(state, OK)
        elif isinstance(error, CallerLeft):
            state.error = None  # Cancelling a call is an ordinary way to end it.
            self._runner.finish(state, Status.CANCELLED.name)
        else:
            state.error = error
            self._runner.finish(state, status_of(error).name)
        return trailers

    def as_error(self, raised: Exception) -> TokenserveError:
        return self._runner.note_failure(self._state, raised)

    def _answer(self) -> None:
        answer = self._runner.answer(self._raw)
        if isinstance(answer, bytes):
            if len(answer) > UNCOUNTED_BYTES:
                # An HTTP connection has one unread reply at a time, but a gRPC connection may have thousands.
                self._runner.admission.check_reply(None, len(answer))
            if not self.is_ended:  # Making room may have ended it.
                self.on_reply(answer)
        elif isinstance(answer, TokenserveError):
            self.end(answer)
        else:
            self.wait_for(answer, self._task_done)

    def _task_done(self, task: "asyncio.Task[Any]") -> None:
        if self.is_ended:
            return
        self.task = None
        try:
            answer = task.result()
            if isinstance(answer, TokenserveError):
                self.end(answer)
            else:
                self.on_reply(answer)
        except Exception as raised:
            self.fail(raised)
        self.note_change()
        self.connection.resume(self)


class DecodeStreamCall(TokenizerCall):
    def on_start(self) -> None:
        self._has_no_messages = True
        TokenizerCall.on_start(self)

    def on_message(self, message: Message) -> None:
        self._runner.admission.check_key(self.headers)  # A reload may have withdrawn its key.
        self._has_no_messages = False
        self.on_request(message)

    def on_last_message(self) -> None:
        if self._has_no_messages:
            self.end(None)
            return
        self._raw.operation = streams.decode_rest
        self._raw.take(b"", None)  # This reads as a message with no ids.
        self._answer()

    def on_reply(self, reply: bytes) -> None:
        """Every message gets a reply, but the end of the stream gets one only if some text was held back."""
        if reply:
            self.send(reply)
        if self._raw.operation is streams.decode_rest:
            self.end(None)


CALLS: dict[bytes, Any] = {method.path: partial(TokenizerCall, method) for method in UNARY}
CALLS[DECODE_STREAM.path] = partial(DecodeStreamCall, DECODE_STREAM)

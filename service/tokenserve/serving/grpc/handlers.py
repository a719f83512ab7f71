"""The methods of tokenserve.v1.Tokenizer."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import lru_cache, partial
from typing import Any
from urllib.parse import unquote

import grpc
from google.protobuf.message import Message
from pydantic import BaseModel

from tokenserve.errors import SlowBody, UnreadableBody
from tokenserve.serving.grpc.receiver import Receiver
from tokenserve.serving.grpc.translation import REMEDIES, fill, message_costs, request_from, status_of
from tokenserve.serving.grpc.v1 import tokenizer_pb2 as messages
from tokenserve.serving.operations import model_info, requests, streams, texts, tokens
from tokenserve.serving.operations.context import Operation, Request
from tokenserve.serving.operations.replies import Reply
from tokenserve.serving.runner.admission import UNCOUNTED_BYTES
from tokenserve.serving.runner.request_state import RequestState
from tokenserve.serving.runner.reservation import Reservation
from tokenserve.serving.runner.runner import Runner
from tokenserve.serving.runner.thread_pools import MAX_INLINE_WORK

SERVICE_NAME = "tokenserve.v1.Tokenizer"

UNARY: dict[str, tuple[type[BaseModel], Operation]] = {
    "Encode": (requests.EncodeRequest, tokens.encode),
    "EncodeBatch": (requests.EncodeBatchRequest, tokens.encode_batch),
    "Count": (requests.CountRequest, tokens.count),
    "CountBatch": (requests.CountBatchRequest, tokens.count_batch),
    "Decode": (requests.DecodeRequest, tokens.decode),
    "DecodeBatch": (requests.DecodeBatchRequest, tokens.decode_batch),
    "Truncate": (requests.TruncateRequest, texts.truncate),
    "Chunk": (requests.ChunkRequest, texts.chunk),
    "ListModels": (requests.NoFields, model_info.list_models),
}


def _written(kind: type[Message], reply: Reply) -> bytes:
    written: bytes = fill(kind(), reply).SerializeToString()
    return written


class Handlers:
    """Every method is registered as taking a stream, which is the same on the wire.

    gRPC reads a single message before it calls the handler. A stream's handler asks for its messages itself, so it can
    check the key first, and set a time limit.
    """

    def __init__(self, runner: Runner, receiver: Receiver) -> None:
        self._runner, self._receiver = runner, receiver
        self.unfinished = 0  # The calls that are running, and the large replies that are being sent.

    def table(self) -> grpc.GenericRpcHandler:
        methods: dict[str, Any] = {name: grpc.stream_unary_rpc_method_handler(self._unary(name)) for name in UNARY}
        methods["DecodeStream"] = grpc.stream_stream_rpc_method_handler(self._decode_stream)
        return grpc.method_handlers_generic_handler(SERVICE_NAME, methods)

    def _unary(self, name: str) -> Callable[[Any, Any], Awaitable[bytes]]:
        schema, operation = UNARY[name]
        kind = getattr(messages, f"{name}Request")
        write = partial(_written, getattr(messages, f"{name}Response"))

        async def handle(_: Any, context: Any) -> bytes:
            async with self._observed(name, context) as call:
                if (request := await self._next_request(call, context, kind, schema, is_streaming=False)) is None:
                    raise UnreadableBody("the call ended before a whole message had arrived")
                reply = await self._answer(call, operation, request, write)
                if len(reply) > UNCOUNTED_BYTES:
                    context.add_done_callback(partial(self._forget, self._unsent(reply)))
                return reply

        return handle

    async def _decode_stream(self, _: Any, context: Any) -> None:
        step, kind, schema = None, messages.DecodeRequest, requests.DecodeRequest
        write = partial(_written, messages.DecodeResponse)
        async with self._observed("DecodeStream", context) as call:
            while request := await self._next_request(call, context, kind, schema, is_streaming=True):
                if step is None:
                    model = request.model_in(call)
                    stream = model.stream_decoder(skip_special_tokens=request.skip_special_tokens)
                step = streams.StreamStep(model, stream, request.ids)
                await self._send(context, await self._answer(call, streams.decode_more, step, write))
                request = step = streams.StreamStep(model, stream)  # This lets go of the ids while the stream is idle.
            if step and (rest := await self._answer(call, streams.decode_rest, step, partial(_if_any_text, write))):
                await self._send(context, rest)

    async def _next_request(
        self, call: RequestState, context: Any, kind: type[Message], schema: type[BaseModel], is_streaming: bool
    ) -> Any:
        if (data := await self._receiver.receive(context.read(), is_streaming)) is grpc.aio.EOF:
            return None
        if is_streaming:  # A reload may have withdrawn its key.
            self._runner.admission.check_key(call.headers)
        call.note_arrival(call.route.encode(), data)
        call.body_bytes += len(data)
        read = partial(request_from, data, kind, schema, call.settings)
        if call.size <= UNCOUNTED_BYTES:
            request = read()
        else:
            request = await self._runner.parse(call, partial(message_costs, data, kind, call.settings), read)
        call.asked_model = call.asked_model or getattr(request, "model", None)
        return request

    async def _answer(
        self, call: RequestState, operation: Operation, request: Request, write: Callable[[Any], bytes]
    ) -> bytes:
        runner = self._runner
        try:
            if call.size <= MAX_INLINE_WORK and (value := runner.run_now(call, operation, request)) is not None:
                reply = write(value)
            else:
                reply = await runner.run(call, operation, request, write)
            runner.admission.check_reply(call.reservation, len(reply))
            return reply
        finally:
            runner.release(call)

    async def _send(self, context: Any, reply: bytes) -> None:
        reservation, seconds = self._unsent(reply), self._runner.settings.keep_alive
        try:
            await asyncio.wait_for(context.write(reply), seconds)
        except TimeoutError:
            raise SlowBody(f"the stream was not read for {seconds} seconds") from None
        finally:
            self._forget(reservation)

    def _unsent(self, reply: bytes) -> Reservation:
        """A reply counts until it has been sent, and twice, since gRPC copies it."""
        reservation = Reservation()
        self.unfinished += 1
        self._runner.admission.record(reservation, 2 * len(reply))
        return reservation

    def _forget(self, reservation: Reservation, _: object = None) -> None:
        self.unfinished -= 1
        self._runner.admission.record(reservation, 0)

    @asynccontextmanager
    async def _observed(self, name: str, context: Any) -> AsyncIterator[RequestState]:
        metadata = {
            key.encode(): value.encode() for key, value in context.invocation_metadata() if isinstance(value, str)
        }
        call, status = self._runner.begin(metadata), grpc.StatusCode.CANCELLED
        call.route, call.client = f"/{SERVICE_NAME}/{name}", _host_of(context.peer())
        self.unfinished += 1
        try:
            self._runner.admission.check_key(metadata)
            yield call
            status = grpc.StatusCode.OK
            context.set_trailing_metadata((("x-request-id", call.id), ("x-cache", call.cache_source)))
        except Exception as raised:
            if context.done() or isinstance(raised, grpc.aio.BaseError):
                raise asyncio.CancelledError from None
            error = self._runner.failure(call, raised)
            self._runner.release(call)
            status, trailers = status_of(error), (("x-request-id", call.id), ("tokenserve-code", error.code))
            await context.abort(status, error.worded(REMEDIES), trailers)
        finally:
            self.unfinished -= 1
            self._runner.finish(call, status.name)


@lru_cache(maxsize=256)
def _host_of(peer: str) -> str:
    """gRPC writes a client's address as a URL, with its port.

    >>> _host_of("ipv4:10.0.0.7:51234"), _host_of("ipv6:%5B::1%5D:51234")
    ('10.0.0.7', '::1')
    """
    return unquote(peer).partition(":")[2].rpartition(":")[0].strip("[]")


def _if_any_text(write: Callable[[Reply], bytes], reply: Reply) -> bytes:
    return write(reply) if reply["text"] else b""

"""The methods of tokenserve.v1.Tokenizer."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import lru_cache, partial
from typing import Any
from urllib.parse import unquote

import grpc
from pydantic import BaseModel

from tokenserve.errors import SlowBody, TokenserveError, UnreadableBody
from tokenserve.serving.grpc.receiver import Receiver
from tokenserve.serving.grpc.request import DecodeStreamRequest, GrpcRequest, Method
from tokenserve.serving.grpc.translation import REMEDIES, status_of
from tokenserve.serving.grpc.v1 import tokenizer_pb2 as messages
from tokenserve.serving.operations import model_info, requests, streams, texts, tokens
from tokenserve.serving.operations.context import Operation
from tokenserve.serving.runner.admission import UNCOUNTED_BYTES
from tokenserve.serving.runner.request_state import RequestState
from tokenserve.serving.runner.reservation import Reservation
from tokenserve.serving.runner.runner import Runner

SERVICE_NAME = "tokenserve.v1.Tokenizer"

UNARY: dict[str, tuple[type[BaseModel], Operation]] = {
    "Encode": (requests.EncodeRequest, tokens.encode),
    "EncodeBatch": (requests.EncodeBatchRequest, tokens.encode_batch),
    "Count": (requests.CountRequest, tokens.count),
    "CountBatch": (requests.CountBatchRequest, tokens.count_batch),
    "Decode": (requests.DecodeRequest, tokens.decode),
    "DecodeBatch": (requests.DecodeBatchRequest, tokens.decode_batch),
    "Lookup": (requests.LookupRequest, tokens.lookup),
    "Truncate": (requests.TruncateRequest, texts.truncate),
    "Chunk": (requests.ChunkRequest, texts.chunk),
    "ListModels": (requests.NoFields, model_info.list_models),
}


def _method(name: str, schema: type[BaseModel], operation: Operation) -> Method:
    return Method(getattr(messages, f"{name}Request"), getattr(messages, f"{name}Response"), schema, operation)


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
        method = _method(name, *UNARY[name])

        async def handle(_: Any, context: Any) -> bytes:
            async with self._observed(name, context) as state:
                if not await self._receive(raw := GrpcRequest(state, method), context, is_streaming=False):
                    raise UnreadableBody("the call ended before a whole message had arrived")
                reply = await self._answer(raw)
                if len(reply) > UNCOUNTED_BYTES:
                    context.add_done_callback(partial(self._forget, self._unsent(reply)))
                return reply

        return handle

    async def _decode_stream(self, _: Any, context: Any) -> None:
        async with self._observed("DecodeStream", context) as state:
            raw = DecodeStreamRequest(state, _method("Decode", requests.DecodeRequest, streams.decode_more))
            while await self._receive(raw, context, is_streaming=True):
                self._runner.admission.check_key(state.headers)  # A reload may have withdrawn its key.
                await self._send(context, await self._answer(raw))
            raw.operation = streams.decode_rest  # Its body is empty, which reads as a message with no ids.
            if raw.start and (rest := await self._answer(raw)):
                await self._send(context, rest)

    async def _receive(self, raw: GrpcRequest, context: Any, is_streaming: bool) -> bool:
        """Makes the next message the request's body. False if there is none."""
        if (data := await self._receiver.receive(context.read(), is_streaming)) is grpc.aio.EOF:
            return False
        raw.body = data
        return True

    async def _answer(self, raw: GrpcRequest) -> bytes:
        answer = self._runner.answer(raw)
        if isinstance(answer, bytes):
            # An HTTP connection has one unread reply at a time, but a gRPC connection may have thousands.
            self._runner.admission.check_reply(None, len(answer))
        reply: bytes | TokenserveError = answer if isinstance(answer, bytes | TokenserveError) else await answer
        if isinstance(reply, TokenserveError):
            raise reply
        return reply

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
        state, status = self._runner.begin(metadata), grpc.StatusCode.CANCELLED
        state.route, state.client = f"/{SERVICE_NAME}/{name}", _host_of(context.peer())
        self.unfinished += 1
        try:
            self._runner.admission.check_key(metadata)
            yield state
            status = grpc.StatusCode.OK
            context.set_trailing_metadata((("x-request-id", state.id), ("x-cache", state.cache_source)))
        except Exception as raised:
            if context.done() or isinstance(raised, grpc.aio.BaseError):
                raise asyncio.CancelledError from None
            error = self._runner.note_failure(state, raised)
            status, trailers = status_of(error), (("x-request-id", state.id), ("tokenserve-code", error.code))
            await context.abort(status, error.worded(REMEDIES), trailers)
        finally:
            self.unfinished -= 1
            self._runner.finish(state, status.name)


@lru_cache(maxsize=256)
def _host_of(peer: str) -> str:
    """gRPC writes a client's address as a URL, with its port.

    >>> _host_of("ipv4:10.0.0.7:51234"), _host_of("ipv6:%5B::1%5D:51234")
    ('10.0.0.7', '::1')
    """
    return unquote(peer).partition(":")[2].rpartition(":")[0].strip("[]")

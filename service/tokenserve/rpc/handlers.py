"""The methods of tokenserve.v1.Tokenizer."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import grpc
from google.protobuf.message import DecodeError, Message
from pydantic import BaseModel

from tokenserve.errors import SlowBody, UnreadableBody
from tokenserve.operations import cards, requests, streams, tokens
from tokenserve.operations.context import Operation
from tokenserve.operations.replies import Reply
from tokenserve.rpc.translation import REMEDIES, fill, request_from, status_of
from tokenserve.rpc.v1 import tokenizer_pb2 as messages
from tokenserve.runner.call import Call
from tokenserve.runner.runner import Runner

SERVICE_NAME = "tokenserve.v1.Tokenizer"

UNARY: dict[str, tuple[type[BaseModel], Operation]] = {
    "Encode": (requests.EncodeRequest, tokens.encode),
    "EncodeBatch": (requests.EncodeBatchRequest, tokens.encode_batch),
    "Count": (requests.CountRequest, tokens.count),
    "CountBatch": (requests.CountBatchRequest, tokens.count_batch),
    "Decode": (requests.DecodeRequest, tokens.decode),
    "DecodeBatch": (requests.DecodeBatchRequest, tokens.decode_batch),
    "ListModels": (requests.NoFields, cards.list_models),
}


def _written(kind: type[Message], reply: Reply | None) -> bytes | None:
    return None if reply is None else fill(kind(), reply).SerializeToString()


class Handlers:
    """Messages arrive as bytes, so that none is parsed before its caller is admitted."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    def table(self) -> grpc.GenericRpcHandler:
        methods: dict[str, Any] = {name: grpc.unary_unary_rpc_method_handler(self._unary(name)) for name in UNARY}
        methods["DecodeStream"] = grpc.stream_stream_rpc_method_handler(self._decode_stream)
        return grpc.method_handlers_generic_handler(SERVICE_NAME, methods)

    def _unary(self, name: str) -> Callable[[bytes, Any], Awaitable[bytes | None]]:
        schema, operation = UNARY[name]
        request_type, write = (
            getattr(messages, f"{name}Request"),
            partial(_written, getattr(messages, f"{name}Response")),
        )

        async def handle(data: bytes, context: Any) -> bytes | None:
            async with self._admitted(name, context) as call:
                request = await self._request(call, data, request_type, schema)
                return await self._runner.run(call, operation, request, len(data), write)

        return handle

    async def _decode_stream(self, _: Any, context: Any) -> None:
        step, write = None, partial(_written, messages.DecodeResponse)

        async def answer(operation: Operation, step: streams.StreamStep) -> None:
            if (reply := await self._runner.run(call, operation, step, 0, write)) is not None:
                await self._in_time(context.write(reply))

        async with self._admitted("DecodeStream", context) as call:
            while (data := await self._in_time(context.read())) is not grpc.aio.EOF:
                request = await self._request(call, data, messages.DecodeRequest, requests.DecodeRequest)
                if step is None:
                    model = request.model_in(call)
                    stream = model.stream_decoder(skip_special_tokens=request.skip_special_tokens)
                await answer(streams.decode_more, step := streams.StreamStep(model, stream, request.ids))
            if step:
                await answer(streams.decode_rest, step)

    async def _in_time(self, step: Awaitable[Any]) -> Any:
        try:
            return await asyncio.wait_for(step, seconds := self._runner.settings.keep_alive)
        except TimeoutError:
            raise SlowBody(f"the stream was idle for {seconds} seconds") from None

    async def _request(self, call: Call, data: bytes, kind: type[Message], schema: type[BaseModel]) -> Any:
        self._runner.admission.hold(call, len(data))
        call.body_bytes += len(data)
        try:
            return await self._runner.parse(
                call, len(data), lambda: request_from(kind.FromString(data), schema, call.settings)
            )
        except DecodeError:
            raise UnreadableBody(f"the message is not a {kind.__name__}, or its text is not UTF-8") from None

    @asynccontextmanager
    async def _admitted(self, name: str, context: Any) -> AsyncIterator[Call]:
        metadata = {
            key.encode(): value.encode() for key, value in context.invocation_metadata() if isinstance(value, str)
        }
        call, status = self._runner.begin(metadata.get), grpc.StatusCode.CANCELLED
        call.route = f"/{SERVICE_NAME}/{name}"
        try:
            self._runner.admission.admit(call, metadata.get)
            yield call
            status = grpc.StatusCode.OK
            context.set_trailing_metadata((("x-request-id", call.id), ("x-cache", call.cache_source)))
        except Exception as raised:
            if context.done() or isinstance(raised, grpc.aio.BaseError):
                raise asyncio.CancelledError from None
            error = self._runner.failure(call, raised)
            status, trailers = status_of(error), (("x-request-id", call.id), ("tokenserve-code", error.code))
            await context.abort(status, error.worded(REMEDIES), trailers)
        finally:
            self._runner.finish(call, status.name)

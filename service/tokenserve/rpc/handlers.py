"""The methods of tokenserve.v1.Tokenizer."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from time import perf_counter
from typing import Any

import grpc
from google.protobuf.message import DecodeError, Message
from pydantic import BaseModel

from tokenserve.core import operations, requests
from tokenserve.core.admission import Ticket
from tokenserve.core.call import Call, request_id
from tokenserve.core.logs import log_crash
from tokenserve.core.operations import Reply
from tokenserve.core.service import Service
from tokenserve.core.work import SLOW_FACTOR
from tokenserve.errors import SlowBody, TokenserveError, UnreadableBody
from tokenserve.rpc.translation import fill, request_from, status_of
from tokenserve.rpc.v1 import tokenizer_pb2 as messages

SERVICE_NAME = "tokenserve.v1.Tokenizer"

Operation = Callable[[Service, Call, Any], Awaitable[Reply]]


async def _list_models(service: Service, call: Call, request: requests.Strict) -> Reply:
    return operations.list_models(service)


UNARY: dict[str, tuple[type[BaseModel], Operation]] = {
    "Encode": (requests.EncodeRequest, operations.encode),
    "EncodeBatch": (requests.EncodeBatchRequest, operations.encode_batch),
    "Count": (requests.CountRequest, operations.count),
    "CountBatch": (requests.CountBatchRequest, operations.count_batch),
    "Decode": (requests.DecodeRequest, operations.decode),
    "DecodeBatch": (requests.DecodeBatchRequest, operations.decode_batch),
    "ListModels": (requests.Strict, _list_models),
}


class Handlers:
    """Messages arrive as bytes, so that none is parsed before its caller is admitted."""

    def __init__(self, service: Service) -> None:
        self._service = service

    def table(self) -> grpc.GenericRpcHandler:
        methods: dict[str, Any] = {name: grpc.unary_unary_rpc_method_handler(self._unary(name)) for name in UNARY}
        methods["DecodeStream"] = grpc.stream_stream_rpc_method_handler(self._decode_stream)
        return grpc.method_handlers_generic_handler(SERVICE_NAME, methods)

    def _unary(self, name: str) -> Callable[[bytes, Any], Awaitable[bytes]]:
        schema, operation = UNARY[name]
        request_type, response_type = getattr(messages, f"{name}Request"), getattr(messages, f"{name}Response")

        async def handle(data: bytes, context: Any) -> bytes:
            async with self._admitted(name, context) as (call, ticket):
                reply = await operation(
                    self._service, call, await self._request(data, request_type, schema, call, ticket)
                )
                written: bytes = await self._service.workshop.run(
                    4 * call.tokens, lambda: fill(response_type(), reply).SerializeToString()
                )
                return written

        return handle

    async def _decode_stream(self, _: Any, context: Any) -> None:
        service, model, stream = self._service, None, None

        async def send(text: str) -> None:
            assert model
            await self._in_time(
                context.write(
                    fill(messages.DecodeResponse(), operations.from_model(model, text=text)).SerializeToString()
                )
            )

        async with self._admitted("DecodeStream", context) as (call, ticket):
            while (data := await self._in_time(context.read())) is not grpc.aio.EOF:
                request = await self._request(data, messages.DecodeRequest, requests.DecodeRequest, call, ticket)
                if model is None or stream is None:
                    model = service.model(call, request.model)
                    stream = model.vocabulary.tokenizer.stream_decoder(skip_special_tokens=request.skip_special_tokens)
                await send(await service.decode_more(call, stream, request.ids))
            if stream and (rest := await service.workshop.run(SLOW_FACTOR * stream.held_ids, stream.finish)):
                await send(rest)

    async def _in_time(self, step: Awaitable[Any]) -> Any:
        try:
            return await asyncio.wait_for(step, seconds := self._service.settings.keep_alive)
        except TimeoutError:
            raise SlowBody(f"the stream was idle for {seconds} seconds") from None

    async def _request(
        self, data: bytes, kind: type[Message], schema: type[BaseModel], call: Call, ticket: Ticket
    ) -> Any:
        ticket.hold(len(data))
        call.body_bytes += len(data)
        try:
            return await self._service.workshop.parse(
                len(data), lambda: request_from(kind.FromString(data), schema, self._service.settings)
            )
        except DecodeError:
            raise UnreadableBody(f"the message is not a {kind.__name__}, or its text is not UTF-8") from None

    @asynccontextmanager
    async def _admitted(self, name: str, context: Any) -> AsyncIterator[tuple[Call, Ticket]]:
        service, started, status = self._service, perf_counter(), grpc.StatusCode.CANCELLED
        metadata = {
            key.encode(): value.encode() for key, value in context.invocation_metadata() if isinstance(value, str)
        }
        call = Call(f"/{SERVICE_NAME}/{name}", request_id(metadata.get(b"x-request-id")))
        try:
            if service.admission.needs_key:
                service.admission.check_key(metadata.get)
            with Ticket(service.admission) as ticket:
                yield call, ticket
            status = grpc.StatusCode.OK
            context.set_trailing_metadata((("x-request-id", call.id.decode()), ("x-cache", call.cache)))
        except Exception as caught:
            if context.done() or isinstance(caught, grpc.aio.BaseError):
                raise asyncio.CancelledError from None
            error = caught if isinstance(caught, TokenserveError) else TokenserveError("the server failed; see its log")
            if error is not caught:
                log_crash(call)
            status, call.error = status_of(error), error.code
            await context.abort(
                status, error.message, (("x-request-id", call.id.decode()), ("tokenserve-code", error.code))
            )
        finally:
            service.finish(call, status.name, perf_counter() - started)

"""One HTTP request and its reply, in plain ASGI."""

import asyncio
from typing import Annotated, Any

import orjson
from fastapi import Depends, Request
from starlette.types import Receive, Scope, Send

from tokenserve.errors import BodyTooLarge, SlowBody, TokenserveError
from tokenserve.http import bodies
from tokenserve.http.problems import ErrorShape, headers_for, native_error
from tokenserve.operations.context import Operation
from tokenserve.operations.context import Request as OperationRequest
from tokenserve.runner.lanes import LARGE_FROM
from tokenserve.runner.runner import Runner

JSON_TYPE = (b"content-type", b"application/json")
REPLY_BLOCK = 1 << 20


class ClientLeft(TokenserveError):
    code = "client_left"


class Exchange:
    __slots__ = ("call", "error_shape", "headers", "receive", "runner", "scope", "send", "status")

    def __init__(self, runner: Runner, scope: Scope, receive: Receive, send: Send) -> None:
        self.runner, self.scope, self.receive, self.send = runner, scope, receive, send
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.call = runner.begin(self.headers.get)
        self.error_shape: ErrorShape = native_error
        self.status = 0

    async def run(self, operation: Operation, request: OperationRequest) -> Any:
        """For the routes that FastAPI serves, and whose replies it writes."""
        return await self.runner.run(self.call, operation, request, 0, lambda reply: reply)

    async def body(self) -> bytes:
        self._expect(int(self.headers.get(b"content-length", 0)))
        blocks, size, more = [], 0, True
        try:
            async with asyncio.timeout(self.call.settings.body_timeout):
                while more:
                    message = await self.receive()
                    if message["type"] != "http.request":
                        raise ClientLeft("the client closed the connection")
                    blocks.append(message["body"])
                    self._expect(size := size + len(blocks[-1]))
                    more = message["more_body"]
        except TimeoutError:
            raise SlowBody(f"the body took over {self.call.settings.body_timeout:g} seconds to arrive") from None
        body = b"".join(blocks)
        if bodies.is_gzip(body, self.headers.get(b"content-encoding", b"")):
            body = await self._inflated(body)
        self.call.body_bytes = len(body)
        return body

    async def _inflated(self, body: bytes) -> bytes:
        gunzip, blocks, size = bodies.Gunzip(body), [], 0
        while not gunzip.done:
            blocks.append(await self.runner.offload(self.call, len(body) + size, lambda: gunzip.step(LARGE_FROM)))
            self._expect(size := size + len(blocks[-1]))
        return b"".join(blocks)

    def _expect(self, size: int) -> None:
        if size > (limit := self.call.settings.max_body_bytes):
            raise BodyTooLarge(limit=limit)
        self.runner.admission.hold(self.call, size)

    async def reply(self, status: int, body: bytes, *headers: tuple[bytes, bytes]) -> None:
        self.status = status
        fixed = [JSON_TYPE, (b"content-length", b"%d" % len(body)), (b"x-request-id", self.call.id.encode())]
        await self.send({"type": "http.response.start", "status": status, "headers": [*fixed, *headers]})
        if len(body) <= REPLY_BLOCK:
            return await self.send({"type": "http.response.body", "body": body})
        # In blocks, so that a slow reader holds its share of admission, and loses it at the deadline.
        try:
            async with asyncio.timeout(self.call.settings.body_timeout):
                for start in range(0, len(body), REPLY_BLOCK):
                    block, more = body[start : start + REPLY_BLOCK], start + REPLY_BLOCK < len(body)
                    await self.send({"type": "http.response.body", "body": block, "more_body": more})
        except TimeoutError:
            raise ClientLeft("the client did not read the reply") from None
        return None

    async def fail(self, error: TokenserveError) -> None:
        status, value = self.error_shape(error)
        await self.reply(status, orjson.dumps(value), *headers_for(error))


async def _current(request: Request) -> Exchange:
    exchange: Exchange = request.scope["exchange"]
    return exchange


CurrentExchange = Annotated[Exchange, Depends(_current)]

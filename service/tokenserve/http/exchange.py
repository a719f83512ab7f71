"""One HTTP request and its reply, in plain ASGI."""

from typing import Annotated, Any

import orjson
from fastapi import Depends, Request
from starlette.types import Receive, Scope, Send

from tokenserve.catalog.registry import Model
from tokenserve.core.call import Call
from tokenserve.core.service import Service
from tokenserve.core.work import LARGE_FROM
from tokenserve.errors import BodyTooLarge, TokenserveError
from tokenserve.http import bodies
from tokenserve.http.problems import ErrorShape, native_error

JSON_TYPE = (b"content-type", b"application/json")


class ClientLeft(TokenserveError):
    code = "client_left"


class Exchange:
    __slots__ = ("call", "error_shape", "headers", "receive", "reply_headers", "scope", "send", "service", "status")

    def __init__(self, service: Service, scope: Scope, receive: Receive, send: Send) -> None:
        self.service, self.scope, self.receive, self.send = service, scope, receive, send
        self.call = Call("other")
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.reply_headers: list[tuple[bytes, bytes]] = []
        self.error_shape: ErrorShape = native_error
        self.status = 0

    def model(self, name: str | None) -> Model:
        return self.service.model(self.call, name)

    async def body(self) -> bytes:
        self._expect(int(self.headers.get(b"content-length", 0)))
        blocks, size, more = [], 0, True
        while more:
            message = await self.receive()
            if message["type"] != "http.request":
                raise ClientLeft("the client closed the connection")
            blocks.append(message["body"])
            self._expect(size := size + len(blocks[-1]))
            more = message["more_body"]
        body = b"".join(blocks)
        if bodies.is_gzip(body, self.headers.get(b"content-encoding", b"")):
            body = await self._inflated(body)
        self.call.body_bytes = len(body)
        return body

    async def _inflated(self, body: bytes) -> bytes:
        gunzip, blocks, size = bodies.Gunzip(body), [], 0
        while not gunzip.done:
            blocks.append(await self.service.workshop.run(len(body) + size, lambda: gunzip.step(LARGE_FROM)))
            self._expect(size := size + len(blocks[-1]))
        return b"".join(blocks)

    def _expect(self, size: int) -> None:
        if size > (limit := self.service.settings.max_body_bytes):
            raise BodyTooLarge(limit=limit)

    async def reply(self, status: int, value: Any) -> None:
        body = orjson.dumps(value)
        headers = [JSON_TYPE, (b"content-length", b"%d" % len(body)), *self.reply_headers]
        self.status = status
        await self.send({"type": "http.response.start", "status": status, "headers": headers})
        await self.send({"type": "http.response.body", "body": body})

    async def fail(self, error: TokenserveError) -> None:
        self.call.error = error.code
        await self.reply(*self.error_shape(error))


async def _current(request: Request) -> Exchange:
    exchange: Exchange = request.scope["exchange"]
    return exchange


CurrentExchange = Annotated[Exchange, Depends(_current)]

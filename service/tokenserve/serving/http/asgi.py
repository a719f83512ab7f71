"""Hands a request to FastAPI, which serves every route that takes no body."""

from typing import Annotated, Any

from fastapi import Depends, Request
from starlette.types import ASGIApp, Message

from tokenserve.serving.http.protocol.exchange import Exchange, Reply
from tokenserve.serving.operations import context
from tokenserve.serving.runner.runner import Runner


async def through_app(app: ASGIApp, exchange: Exchange, runner: Runner) -> Reply:
    """These replies are small, or are files that are kept in memory, so each is gathered whole."""
    started: Message = {}
    blocks: list[bytes] = []

    async def receive() -> Message:
        return {"type": "http.request"}

    async def send(message: Message) -> None:
        if message["type"] == "http.response.start":
            started.update(message)
        else:
            blocks.append(message.get("body", b""))

    scope = {
        "type": "http",
        "asgi": {"version": "3.0", "spec_version": "2.4"},
        "http_version": "1.1",
        "method": exchange.method.decode(),
        "scheme": "https" if runner.settings.tls_cert else "http",
        "root_path": runner.settings.root_path,
        "path": runner.settings.root_path + exchange.path,
        "query_string": exchange.query,
        "headers": list(exchange.headers.items()),
        "state": {"exchange": exchange, "runner": runner},
    }
    try:
        await app(scope, receive, send)
    finally:
        exchange.call.route = getattr(scope.get("route"), "path_format", "other")
    lines = [b"%b: %b\r\n" % (name, value) for name, value in started["headers"] if name != b"content-length"]
    return started["status"], b"".join(lines), b"".join(blocks)


def run_operation(exchange: Exchange, operation: context.Operation, request: context.Request) -> Any:
    """For the operations that only describe models, and so are always quick."""
    exchange.call.asked_model = getattr(request, "model", None)
    model = request.model_in(exchange.call)
    exchange.call.vocabulary = model.vocabulary if model else ""
    return operation(model, request, exchange.call)


async def _exchange(request: Request) -> Any:
    return request.state.exchange


async def _runner(request: Request) -> Any:
    return request.state.runner


CurrentExchange = Annotated[Exchange, Depends(_exchange)]
CurrentRunner = Annotated[Runner, Depends(_runner)]

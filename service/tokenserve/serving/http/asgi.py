"""Hands a request to Starlette, which serves every route that takes no body."""

from typing import Annotated, Any

from starlette.requests import Request
from starlette.types import ASGIApp, Message

from tokenserve.serving.http.request import HttpRequest, HttpResponse
from tokenserve.serving.http.routing import Depends
from tokenserve.serving.operations import context
from tokenserve.serving.runner.runner import Runner


async def through_app(app: ASGIApp, http_request: HttpRequest, runner: Runner) -> HttpResponse:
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
        "method": http_request.method.decode(),
        "scheme": "https" if runner.settings.tls_cert else "http",
        "root_path": runner.settings.root_path,
        "path": runner.settings.root_path + http_request.path,
        "query_string": http_request.query,
        "headers": list(http_request.headers.items()),
        "state": {"http_request": http_request, "runner": runner},
    }
    try:
        await app(scope, receive, send)
    finally:
        http_request.state.route = getattr(scope.get("route"), "path_format", "other")
    lines = [b"%b: %b\r\n" % (name, value) for name, value in started["headers"] if name != b"content-length"]
    return started["status"], b"".join(lines), b"".join(blocks)


def run_operation(http_request: HttpRequest, operation: context.Operation, request: context.Request) -> Any:
    """For the operations that only describe models, and so are always quick."""
    http_request.state.asked_model = getattr(request, "model", None)
    model = request.model_in(http_request.state)
    http_request.state.vocabulary = model.vocabulary if model else ""
    return operation(model, request, http_request.state)


async def _http_request(request: Request) -> Any:
    return request.state.http_request


async def _runner(request: Request) -> Any:
    return request.state.runner


CurrentRequest = Annotated[HttpRequest, Depends(_http_request)]
CurrentRunner = Annotated[Runner, Depends(_runner)]

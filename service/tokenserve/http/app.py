"""Puts the routes together over one runner."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from functools import cache
from typing import Any

from fastapi import FastAPI, Request
from fastapi.openapi.utils import get_openapi
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.routing import BaseRoute
from starlette.types import ASGIApp

from tokenserve.errors import TokenserveError, excerpt
from tokenserve.http import billing, native, pages, status
from tokenserve.http.dialects import llama_cpp, shared_paths, tei, vllm
from tokenserve.http.exchange import Exchange
from tokenserve.http.gateway import Gateway
from tokenserve.http.problems import MethodNotAllowed, NotFound, headers_for
from tokenserve.http.routing import BodyRoute
from tokenserve.runner.runner import Runner
from tokenserve.version import VERSION

Companion = Callable[[Runner], AbstractAsyncContextManager[None]]


def create_app(runner: Runner, companion: Companion | None = None) -> ASGIApp:
    """A companion is another server that runs for as long as the app does."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        await runner.start()
        async with companion(runner) if companion else nullcontext():
            yield
        await runner.close()

    routers = [
        native.router,
        status.router,
        shared_paths.router,
        vllm.router,
        vllm.info_router,
        llama_cpp.router,
        tei.router,
        pages.router,
    ]
    routes = [route for router in (*routers, *billing.routers) for route in router.routes]
    app = FastAPI(
        routes=routes,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        exception_handlers={HTTPException: _error_reply, TokenserveError: _error_reply},
    )
    app.openapi = cache(lambda: _openapi(routes, bool(runner.settings.api_keys)))  # type: ignore[method-assign]
    return Gateway(app, routes, runner)


def _openapi(routes: list[BaseRoute], needs_key: bool) -> dict[str, Any]:
    document = get_openapi(
        title="tokenserve",
        version=VERSION,
        summary="Exact, fast tokenization for BPE, WordPiece and Unigram vocabularies.",
        routes=[route.documented() if isinstance(route, BodyRoute) else route for route in routes],
    )
    if needs_key:
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}]
    return document


async def _error_reply(request: Request, error: Exception) -> JSONResponse:
    headers = error.headers if isinstance(error, HTTPException) else None
    if headers and "Allow" in headers:
        error = MethodNotAllowed(f"this route takes {headers['Allow']}")
    if not isinstance(error, TokenserveError):
        error = NotFound(f"there is no route {excerpt(request.scope['path'])}", remedy="/docs lists them")
    exchange: Exchange = request.scope["exchange"]
    exchange.call.error = error.code
    status_code, body = exchange.error_shape(error)
    headers = {**(headers or {}), **{name.decode(): value.decode() for name, value in headers_for(error)}}
    return JSONResponse(body, status_code, headers)

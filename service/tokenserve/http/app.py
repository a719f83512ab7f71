"""Puts the routes together over one runner."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from functools import cache, partial
from typing import Any, NoReturn

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi
from starlette.exceptions import HTTPException
from starlette.routing import BaseRoute

from tokenserve.errors import excerpt
from tokenserve.http import billing, native, pages, status
from tokenserve.http.dialects import llama_cpp, shared_paths, tei, vllm, vllm_render
from tokenserve.http.gateway import Gateway
from tokenserve.http.problems import MethodNotAllowed, NotFound
from tokenserve.http.routing import BodyRoute
from tokenserve.runner.runner import Runner
from tokenserve.version import VERSION

Companion = Callable[[Runner], AbstractAsyncContextManager[None]]


def create_app(runner: Runner, companion: Companion | None = None) -> FastAPI:
    """A companion is another server that runs for as long as the app does.

    The app's lifespan state holds the gateway, which is how uvicorn hands that to each connection.
    """

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Any]]:
        await runner.start()
        async with companion(runner) if companion else nullcontext():
            yield {"gateway": Gateway(app, routes, runner)}
        await runner.close()

    routers = [
        native.router,
        status.router,
        shared_paths.router,
        vllm_render.router,
        vllm.info_router,
        llama_cpp.router,
        tei.router,
        pages.router,
    ]
    routes = [route for router in (*routers, *billing.routers) for route in router.routes]
    app = FastAPI(
        routes=routes, lifespan=lifespan, openapi_url=None, exception_handlers={HTTPException: _raise_as_ours}
    )
    openapi_json = cache(partial(_openapi_json, routes, bool(runner.settings.api_keys)))

    @app.api_route("/openapi.json", methods=["GET", "HEAD"])
    async def openapi() -> Response:
        # The first one takes long enough to hold up other requests.
        document = await asyncio.wrap_future(runner.lanes.upkeep.submit(openapi_json))
        return Response(document, media_type="application/json")

    pages.files()
    return app


def _openapi_json(routes: list[BaseRoute], needs_key: bool) -> bytes:
    document = get_openapi(
        title="tokenserve",
        version=VERSION,
        summary="Exact, fast tokenization for BPE, WordPiece and Unigram vocabularies.",
        routes=[route.documented() if isinstance(route, BodyRoute) else route for route in routes],
    )
    if needs_key:
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}]
    return orjson.dumps(document)


async def _raise_as_ours(request: Request, error: HTTPException) -> NoReturn:
    """The gateway writes every error's reply, in the shape of the route's dialect."""
    if error.headers and "Allow" in error.headers:
        raise MethodNotAllowed(error.headers["Allow"])
    raise NotFound(f"there is no route {excerpt(request.scope['path'])}", remedy="/docs lists them")

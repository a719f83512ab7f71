"""Puts the routes of the API, of the dialects and of the playground together over one runner."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from functools import cache, partial
from typing import Any, NoReturn

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute

from tokenserve.errors import excerpt
from tokenserve.serving.cache.entries import engine_version
from tokenserve.serving.http.dialects import llama_cpp, shared_paths, tei, vllm, vllm_render
from tokenserve.serving.http.dispatcher import Dispatcher
from tokenserve.serving.http.error_replies import MethodNotAllowed, NotFound
from tokenserve.serving.http.routes import billing, status, tokens
from tokenserve.serving.http.routing import DeclaredRoute
from tokenserve.serving.playground import pages
from tokenserve.serving.playground import routes as playground
from tokenserve.serving.runner.logs import logger
from tokenserve.serving.runner.runner import Runner

Lifespan = Callable[[Runner], AbstractAsyncContextManager[None]]

PROBE_PATHS = frozenset({"/health", "/livez"})
# A browser must load these before it can be given a key.
PAGE_PATHS = frozenset({"/", "/docs", "/openapi.json"})


def create_app(runner: Runner, lifespans: Sequence[Lifespan] = ()) -> Starlette:
    """Each of `lifespans`, such as another server's, runs for as long as the app does.

    The app's lifespan state holds the dispatcher, which the server hands to each connection.
    """
    root_path = runner.settings.root_path

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[dict[str, Any]]:
        await runner.start()
        async with AsyncExitStack() as running:
            for each in lifespans:
                await running.enter_async_context(each(runner))
            open_paths = PROBE_PATHS | PAGE_PATHS | vllm.OPEN_PATHS | {root_path}
            # Few routes need this, so the start does not wait. Later, there may be no file descriptor to spare.
            runner.thread_pools.maintenance.submit(_preload_or_log)
            yield {"dispatcher": Dispatcher(app, app.routes, runner, open_paths)}
        await runner.close()

    routers = [
        tokens.router,
        status.router,
        status.probes,
        *([] if runner.settings.metrics_port else [status.scrapes]),
        shared_paths.router,
        vllm_render.router,
        vllm.info_router,
        llama_cpp.router,
        tei.router,
        pages.router,
        playground.router,
    ]
    routes = [route for router in (*routers, *billing.routers) for route in router.routes]
    describe = cache(partial(_openapi_json, routes, root_path))

    async def openapi() -> Response:
        # The first one takes long enough to hold up other requests.
        document = await asyncio.wrap_future(
            runner.thread_pools.maintenance.submit(describe, bool(runner.settings.api_keys))
        )
        return Response(document, media_type="application/json")

    app = _app_of([*routes, DeclaredRoute("/openapi.json", openapi, ["GET", "HEAD"])], lifespan=lifespan)
    if root_path:
        # The pages' links are relative, so they work only from an address that ends with a slash.
        app.add_route(root_path, lambda _: RedirectResponse(f"{root_path}/"))
    return app


def metrics_dispatcher(runner: Runner) -> Dispatcher:
    """What the metrics port serves."""
    routes = [*status.probes.routes, *status.scrapes.routes]
    return Dispatcher(_app_of(routes), routes, runner, PROBE_PATHS | {"/metrics"})


def preload_for_reloads_and_openapi() -> None:
    """Does whatever a reload, Redis or the OpenAPI document would open files for."""
    # It is a digest of the code on disk, where a later upgrade in place would put another version's.
    engine_version()
    # FastAPI imports some modules only when it first describes a route.
    _openapi_json(status.probes.routes, "", False)


def _preload_or_log() -> None:
    try:
        preload_for_reloads_and_openapi()
    except Exception:
        logger.exception("preloading failed, so reloads or the OpenAPI document may fail too")


def _openapi_json(routes: Sequence[DeclaredRoute], root_path: str, needs_key: bool) -> bytes:
    """This is all that needs FastAPI, which is slow to import."""
    from tokenserve.serving.http.routes.openapi import openapi_json

    return openapi_json(routes, root_path, needs_key)


def _app_of(routes: Sequence[BaseRoute], **options: Any) -> Starlette:
    return Starlette(routes=routes, exception_handlers={HTTPException: _raise_as_ours}, **options)


async def _raise_as_ours(request: Request, error: Any) -> NoReturn:
    """Raised as ours, the error is logged, and its reply has the shape of the route's dialect."""
    if error.headers and "Allow" in error.headers:
        raise MethodNotAllowed(error.headers["Allow"])
    if (path := request.state.http_request.path) == "/metrics":
        raise NotFound("/metrics is not on this port", remedy=f"use port {request.state.runner.settings.metrics_port}")
    raise NotFound(f"there is no route {excerpt(path)}", remedy="/docs lists them")

"""The outermost layer: every request passes here once, and leaves with one reply and one observation."""

from collections.abc import Iterable
from functools import partial

from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tokenserve.http.exchange import ClientLeft, Exchange
from tokenserve.http.routing import BodyRoute, write_json
from tokenserve.runner.runner import Runner

CLIENT_LEFT_STATUS = 499
LONGEST_PATH = 1024
# Probes, and pages that a browser must load before it can be given a key.
OPEN_PATHS = frozenset({"/health", "/livez", "/", "/docs", "/openapi.json"})
OPEN_FOLDER = "/static/"


def _is_open(path: str) -> bool:
    return path in OPEN_PATHS or path.startswith(OPEN_FOLDER)


class Gateway:
    def __init__(self, app: ASGIApp, routes: Iterable[BaseRoute], runner: Runner) -> None:
        self._app, self._runner = app, runner
        posts = [route for route in routes if isinstance(route, BodyRoute)]
        self._posts = {route.path: route for route in posts if not route.param_convertors}
        self._patterned = [route for route in posts if route.param_convertors]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        exchange = Exchange(self._runner, scope, receive, send)
        try:
            route = (self._posts.get(scope["path"]) or self._matching(scope)) if scope["method"] == "POST" else None
            await (self._through_runner(route, exchange) if route else self._through_fastapi(exchange))
        except Exception as raised:
            error = self._runner.failure(exchange.call, raised)
            if isinstance(error, ClientLeft):
                exchange.status = CLIENT_LEFT_STATUS
            elif not exchange.status:
                await exchange.fail(error)
        finally:
            self._runner.finish(exchange.call, exchange.status)
        return None

    async def _through_runner(self, route: BodyRoute, exchange: Exchange) -> None:
        runner, call = self._runner, exchange.call
        call.route, exchange.error_shape = route.path_format, type(route).error_shape
        runner.admission.admit(call, exchange.headers.get)
        body = await exchange.body()
        size = len(body) + len(exchange.scope["query_string"])
        request = await runner.parse(call, size, partial(route.read, body, exchange))
        # A large body, and then its request, are let go as soon as they have served.
        del body
        reply = await runner.run(call, route.operation, request, size, write_json)
        del request
        await exchange.reply(200, reply, (b"x-cache", call.cache_source.encode()))

    def _matching(self, scope: Scope) -> BodyRoute | None:
        for route in self._patterned if len(scope["path"]) <= LONGEST_PATH else ():
            if found := route.path_regex.match(scope["path"]):
                scope["path_params"] = found.groupdict()
                return route
        return None

    async def _through_fastapi(self, exchange: Exchange) -> None:
        async def send(message: Message) -> None:
            if message["type"] == "http.response.start":
                exchange.status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", exchange.call.id.encode())]
            await exchange.send(message)

        scope = exchange.scope
        if not _is_open(scope["path"]):
            self._runner.admission.check_key(exchange.headers.get)
        scope["exchange"] = exchange
        try:
            await self._app(scope, exchange.receive, send)
        finally:
            exchange.call.route = getattr(scope.get("route"), "path_format", "other")

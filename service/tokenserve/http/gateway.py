"""The outermost layer: every request passes here once, and leaves with one reply and one observation."""

from collections.abc import Iterable
from time import perf_counter

from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tokenserve.core.admission import Ticket
from tokenserve.core.logs import log_crash
from tokenserve.core.service import Service
from tokenserve.errors import TokenserveError
from tokenserve.http.exchange import ClientLeft, Exchange
from tokenserve.http.routing import BodyRoute

CLIENT_LEFT_STATUS = 499
LONGEST_PATH = 1024
# Probes, and pages that a browser must load before it can be given a key.
OPEN_PATHS = frozenset({"/health", "/livez", "/", "/docs", "/openapi.json"})
OPEN_FOLDER = "/static/"


def _is_open(path: str) -> bool:
    return path in OPEN_PATHS or path.startswith(OPEN_FOLDER)


class Gateway:
    def __init__(self, app: ASGIApp, routes: Iterable[BaseRoute], service: Service) -> None:
        self._app, self._service = app, service
        posts = [route for route in routes if isinstance(route, BodyRoute)]
        self._posts = {route.path: route for route in posts if not route.param_convertors}
        self._patterned = [route for route in posts if route.param_convertors]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, exchange = perf_counter(), Exchange(self._service, scope, receive, send)
        try:
            route = (self._posts.get(scope["path"]) or self._matching(scope)) if scope["method"] == "POST" else None
            if route:
                exchange.call.route, exchange.error_shape = route.path_format, type(route).error_shape
            admission = self._service.admission
            if admission.needs_key and (route or not _is_open(scope["path"])):
                admission.check_key(exchange.headers.get)
            if route:
                with Ticket(admission) as ticket:
                    await route.serve(exchange, ticket)
            else:
                await self._through_fastapi(exchange)
        except ClientLeft as error:
            exchange.status, exchange.call.error = CLIENT_LEFT_STATUS, error.code
        except TokenserveError as error:
            await exchange.fail(error)
        except Exception:
            log_crash(exchange.call)
            if not exchange.status:
                await exchange.fail(TokenserveError("the server failed; its log has the cause, by X-Request-Id"))
        finally:
            self._service.finish(exchange.call, exchange.status, perf_counter() - started)
        return None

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
                message["headers"] = [*message["headers"], (b"x-request-id", exchange.call.id)]
            await exchange.send(message)

        scope = exchange.scope
        scope["exchange"] = exchange
        try:
            await self._app(scope, exchange.receive, send)
        finally:
            exchange.call.route = getattr(scope.get("route"), "path_format", "other")

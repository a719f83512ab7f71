"""The outermost layer: every request passes here once, and leaves with one reply and one observation."""

import logging
from collections.abc import Iterable
from time import perf_counter

from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tokenserve.core.service import Service
from tokenserve.errors import TokenserveError
from tokenserve.http.exchange import ClientLeft, Exchange
from tokenserve.http.routing import BodyRoute

CLIENT_LEFT_STATUS = 499

logger = logging.getLogger("tokenserve")


class Gateway:
    def __init__(self, app: ASGIApp, routes: Iterable[BaseRoute], service: Service) -> None:
        self._app, self._service = app, service
        self._posts = {route.path: route for route in routes if isinstance(route, BodyRoute)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, exchange = perf_counter(), Exchange(self._service, scope, receive, send)
        try:
            await self._dispatch(exchange)
        except ClientLeft as error:
            exchange.status, exchange.call.error = CLIENT_LEFT_STATUS, error.code
        except TokenserveError as error:
            await exchange.fail(error)
        except Exception:
            logger.exception("a request to %s failed", exchange.call.route)
            if not exchange.status:
                await exchange.fail(TokenserveError("the server failed; its log has the cause"))
        finally:
            self._service.metrics.observe(exchange.call, exchange.status, perf_counter() - started)
        return None

    async def _dispatch(self, exchange: Exchange) -> None:
        scope = exchange.scope
        if scope["method"] == "POST" and (route := self._posts.get(scope["path"])):
            exchange.call.route, exchange.error_shape = route.path, type(route).error_shape
            return await route.serve(exchange)

        async def send(message: Message) -> None:
            if message["type"] == "http.response.start":
                exchange.status = message["status"]
                message["headers"] = [*message["headers"], *exchange.reply_headers]
            await exchange.send(message)

        scope["exchange"] = exchange
        try:
            return await self._app(scope, exchange.receive, send)
        finally:
            exchange.call.route = getattr(scope.get("route"), "path_format", "other")

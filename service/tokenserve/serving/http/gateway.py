"""From a request to its reply. A small one is answered at once, and any other by a task; the steps are the same."""

from collections.abc import Coroutine, Sequence
from functools import partial
from typing import Any
from urllib.parse import unquote

import orjson
from httptools import HttpParserInvalidURLError, parse_url
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp

from tokenserve.base.plaintext import GZIP_MAGIC
from tokenserve.errors import BodyTooLarge, CallerLeft, TokenserveError, UnreadableBody
from tokenserve.serving.http import bodies
from tokenserve.serving.http.asgi import through_app
from tokenserve.serving.http.cors import Cors, is_preflight
from tokenserve.serving.http.error_replies import headers_for
from tokenserve.serving.http.protocol.exchange import Exchange, Reply
from tokenserve.serving.http.protocol.outbox import Outbox
from tokenserve.serving.http.routes.body_route import BodyRoute, write_json
from tokenserve.serving.operations.context import Request
from tokenserve.serving.runner.runner import Runner
from tokenserve.serving.runner.thread_pools import LARGE_EFFORT, QUICK_EFFORT

CLIENT_LEFT_STATUS = 499
LONGEST_PATH = 1024
OPEN_FOLDER = "/static/"
JSON_TYPE = b"content-type: application/json\r\n"
HEADERS_BY_CACHE_SOURCE = {
    source: b"%bx-cache: %b\r\n" % (JSON_TYPE, source.encode()) for source in ("bypass", "local", "redis", "miss")
}


class Gateway:
    def __init__(self, app: ASGIApp, routes: Sequence[BaseRoute], runner: Runner, open_paths: frozenset[str]) -> None:
        self.runner, self._app, self._max_body_bytes = runner, app, runner.settings.max_body_bytes
        self.outbox, self._open_paths, self._root_path = Outbox(), open_paths, runner.settings.root_path
        self._cors = Cors(app, runner.settings.cors_origin) if runner.settings.cors_origin else None
        self._paths = [route.path_regex for route in routes if isinstance(route, Route)]
        posts = [route for route in routes if isinstance(route, BodyRoute)]
        self._posts = {route.path.encode(): route for route in posts if not route.param_convertors}
        self._patterned = [route for route in posts if route.param_convertors]

    def screen(self, exchange: Exchange) -> None:
        """Checks all that needs no body, and the body's size so far. It is called again as more of that arrives."""
        try:
            if not exchange.is_screened:
                self._check_head(exchange)
            if len(exchange.body) > self._max_body_bytes:
                raise BodyTooLarge(limit=self._max_body_bytes)
        except TokenserveError as error:
            exchange.refuse(error)

    def answer(self, exchange: Exchange) -> Reply | Coroutine[Any, Any, Reply]:
        """The reply itself if that takes no waiting, and otherwise the work of a task."""
        self.screen(exchange)
        if exchange.refusal:
            return self._failure(exchange, exchange.refusal)
        call, route, body = exchange.call, exchange.route, exchange.body
        call.note_arrival(exchange.url, body)
        call.body_bytes = len(body)
        if route is None or call.size > QUICK_EFFORT or _may_be_packed(exchange):
            return self._answer_later(exchange, None)
        try:
            request = route.read(exchange)
            if (value := self.runner.run_now(call, route.operation, request)) is None:
                return self._answer_later(exchange, request)
            return 200, HEADERS_BY_CACHE_SOURCE[call.cache_source], write_json(value)
        except Exception as raised:
            return self._failure(exchange, raised)

    def abandon(self, exchange: Exchange, client: str | None) -> None:
        exchange.call.error, exchange.call.client = CallerLeft(), client
        self.runner.finish(exchange.call, CLIENT_LEFT_STATUS)

    async def _answer_later(self, exchange: Exchange, request: Request | None) -> Reply:
        runner, call, route = self.runner, exchange.call, exchange.route
        try:
            if route is None:
                app = self._cors.preflights if self._cors and is_preflight(exchange) else self._app
                return await through_app(app, exchange, runner)
            if request is None:
                await self._inflate(exchange)
                request = await runner.parse(call, partial(route.costs, exchange), partial(route.read, exchange))
            else:
                runner.hold(call, route.costs(exchange)[1])
            exchange.body = b""
            body = await runner.run(call, route.operation, request, write_json)
            runner.admission.check_reply(call.share, len(body))
            return 200, HEADERS_BY_CACHE_SOURCE[call.cache_source], body
        except Exception as raised:
            return self._failure(exchange, raised)
        finally:
            runner.release(call)

    async def _inflate(self, exchange: Exchange) -> None:
        if not bodies.is_gzip(exchange.body, exchange.headers.get(b"content-encoding", b"")):
            return
        call, gunzip, packed = exchange.call, bodies.Gunzip(exchange.body), len(exchange.body)
        while not gunzip.done:
            self.runner.hold(call, packed + len(gunzip.inflated))
            await self.runner.offload(call, partial(gunzip.step, LARGE_EFFORT))
            if len(gunzip.inflated) > self._max_body_bytes:
                raise BodyTooLarge(limit=self._max_body_bytes)
        exchange.body, call.body_bytes = gunzip.inflated, len(gunzip.inflated)
        call.note_arrival(exchange.url, exchange.body)

    def _check_head(self, exchange: Exchange) -> None:
        headers, is_post = exchange.headers, exchange.method == b"POST"
        exchange.call, exchange.is_screened = self.runner.begin(headers), True
        exchange.call.method, exchange.call.url = exchange.method, exchange.url
        is_open = self._cors is not None and is_preflight(exchange)
        if self._cors is not None and not is_open:
            exchange.cors_lines = self._cors.lines_for(exchange)
        if exchange.refusal and not exchange.url:
            return
        route = (is_post and self._posts.get(exchange.url)) or self._route_by_parts(exchange, is_post)
        if route:
            exchange.route, exchange.call.route = route, route.path_format
            exchange.error_shape = type(route).error_shape
        else:
            exchange.wants_body, exchange.body = False, b""
        if route or not (is_open or exchange.path in self._open_paths or exchange.path.startswith(OPEN_FOLDER)):
            self.runner.admission.check_key(headers)
        if not exchange.is_whole and route and exchange.declared_bytes > self._max_body_bytes:
            raise BodyTooLarge(limit=self._max_body_bytes)

    def _route_by_parts(self, exchange: Exchange, is_post: bool) -> BodyRoute | None:
        try:
            url = parse_url(exchange.url)
            exchange.path, exchange.query = unquote((url.path or b"/").decode("ascii")), url.query or b""
        except (HttpParserInvalidURLError, UnicodeError):
            raise UnreadableBody("the request's URL is not valid, or is too long") from None
        if self._root_path:
            exchange.path = self._without_root(exchange.path)
        if not is_post:
            return None
        # Matching a route's pattern takes quadratic time.
        if len(exchange.path) > LONGEST_PATH:
            raise UnreadableBody(f"the request's path is over {LONGEST_PATH:,} characters long")
        if route := self._posts.get(exchange.path.encode()):
            return route
        for route in self._patterned:
            if found := route.path_regex.match(exchange.path):
                exchange.path_params = found.groupdict()
                return route
        return None

    def _without_root(self, path: str) -> str:
        """Some proxies take the prefix off and some do not. A path that is one of our routes has lost it already."""
        if not path.startswith(self._root_path + "/"):
            return path
        is_ours = len(path) <= LONGEST_PATH and any(each.match(path) for each in self._paths)
        return path if is_ours else path.removeprefix(self._root_path)

    def _failure(self, exchange: Exchange, raised: BaseException) -> Reply:
        error = self.runner.failure(exchange.call, raised)
        status, value = exchange.error_shape(error)
        return status, JSON_TYPE + headers_for(error), orjson.dumps(value)


def _may_be_packed(exchange: Exchange) -> bool:
    return b"content-encoding" in exchange.headers or exchange.body[:2] == GZIP_MAGIC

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
from tokenserve.serving.http.asgi import through_app
from tokenserve.serving.http.bodies import decoding
from tokenserve.serving.http.body_route import BodyRoute, write_json
from tokenserve.serving.http.cors import Cors, is_preflight
from tokenserve.serving.http.error_replies import headers_for
from tokenserve.serving.http.protocol.write_batcher import WriteBatcher
from tokenserve.serving.http.request import HttpRequest, HttpResponse
from tokenserve.serving.operations.context import Request
from tokenserve.serving.runner.runner import Runner
from tokenserve.serving.runner.thread_pools import MAX_INLINE_WORK, MIN_LARGE_WORK

CLIENT_LEFT_STATUS = 499
LONGEST_PATH = 1024
OPEN_FOLDER = "/static/"
JSON_TYPE = b"content-type: application/json\r\n"
HEADERS_BY_CACHE_SOURCE = {
    source: b"%bx-cache: %b\r\n" % (JSON_TYPE, source.encode()) for source in ("bypass", "local", "redis", "miss")
}


class Dispatcher:
    def __init__(self, app: ASGIApp, routes: Sequence[BaseRoute], runner: Runner, open_paths: frozenset[str]) -> None:
        self.runner, self._app, self._max_body_bytes = runner, app, runner.settings.max_body_bytes
        self.batcher, self._open_paths, self._root_path = WriteBatcher(), open_paths, runner.settings.root_path
        self._cors = Cors(app, runner.settings.cors_origin) if runner.settings.cors_origin else None
        self._paths = [route.path_regex for route in routes if isinstance(route, Route)]
        posts = [route for route in routes if isinstance(route, BodyRoute)]
        self._posts = {route.path.encode(): route for route in posts if not route.param_convertors}
        self._patterned = [route for route in posts if route.param_convertors]

    def precheck(self, request: HttpRequest) -> None:
        """Checks all that needs no body, and the body's size so far. It is called again as more of that arrives."""
        try:
            if not request.is_prechecked:
                self._check_head(request)
            if len(request.body) > self._max_body_bytes:
                raise BodyTooLarge(limit=self._max_body_bytes)
        except TokenserveError as error:
            request.refuse(error)

    def answer(self, request: HttpRequest) -> HttpResponse | Coroutine[Any, Any, HttpResponse]:
        """The reply itself if that takes no waiting, and otherwise the work of a task."""
        self.precheck(request)
        if request.refusal:
            return self._failure(request, request.refusal)
        call, route, body = request.state, request.route, request.body
        call.note_arrival(request.url, body)
        call.body_bytes = len(body)
        if route is None or call.size > MAX_INLINE_WORK or _may_be_packed(request):
            return self._answer_later(request, None)
        try:
            parsed = route.read(request)
            if (value := self.runner.run_now(call, route.operation, parsed)) is None:
                return self._answer_later(request, parsed)
            return 200, HEADERS_BY_CACHE_SOURCE[call.cache_source], write_json(value)
        except Exception as raised:
            return self._failure(request, raised)

    def abandon(self, request: HttpRequest, client: str | None) -> None:
        request.state.error, request.state.client = CallerLeft(), client
        self.runner.finish(request.state, CLIENT_LEFT_STATUS)

    async def _answer_later(self, request: HttpRequest, parsed: Request | None) -> HttpResponse:
        runner, call, route = self.runner, request.state, request.route
        try:
            if route is None:
                app = self._cors.preflights if self._cors and is_preflight(request) else self._app
                return await through_app(app, request, runner)
            if parsed is None:
                await self._inflate(request)
                parsed = await runner.parse(call, partial(route.costs, request), partial(route.read, request))
            else:
                runner.hold(call, route.costs(request)[1])
            request.body = b""
            body = await runner.run(call, route.operation, parsed, write_json)
            runner.admission.check_reply(call.reservation, len(body))
            return 200, HEADERS_BY_CACHE_SOURCE[call.cache_source], body
        except Exception as raised:
            return self._failure(request, raised)
        finally:
            runner.release(call)

    async def _inflate(self, request: HttpRequest) -> None:
        if not decoding.is_gzip(request.body, request.headers.get(b"content-encoding", b"")):
            return
        call, gunzip, packed = request.state, decoding.Gunzip(request.body), len(request.body)
        while not gunzip.done:
            self.runner.hold(call, packed + len(gunzip.inflated))
            await self.runner.offload(call, partial(gunzip.step, MIN_LARGE_WORK))
            if len(gunzip.inflated) > self._max_body_bytes:
                raise BodyTooLarge(limit=self._max_body_bytes)
        request.body, call.body_bytes = gunzip.inflated, len(gunzip.inflated)
        call.note_arrival(request.url, request.body)

    def _check_head(self, request: HttpRequest) -> None:
        headers, is_post = request.headers, request.method == b"POST"
        request.state, request.is_prechecked = self.runner.begin(headers), True
        request.state.method, request.state.url = request.method, request.url
        is_open = self._cors is not None and is_preflight(request)
        if self._cors is not None and not is_open:
            request.cors_lines = self._cors.lines_for(request)
        if request.refusal and not request.url:
            return
        route = (is_post and self._posts.get(request.url)) or self._route_by_parts(request, is_post)
        if route:
            request.route, request.state.route = route, route.path_format
            request.error_shape = type(route).error_shape
        else:
            request.wants_body, request.body = False, b""
        if route or not (is_open or request.path in self._open_paths or request.path.startswith(OPEN_FOLDER)):
            self.runner.admission.check_key(headers)
        if not request.is_whole and route and request.declared_bytes > self._max_body_bytes:
            raise BodyTooLarge(limit=self._max_body_bytes)

    def _route_by_parts(self, request: HttpRequest, is_post: bool) -> BodyRoute | None:
        try:
            url = parse_url(request.url)
            request.path, request.query = unquote((url.path or b"/").decode("ascii")), url.query or b""
        except (HttpParserInvalidURLError, UnicodeError):
            raise UnreadableBody("the request's URL is not valid, or is too long") from None
        if self._root_path:
            request.path = self._without_root(request.path)
        if not is_post:
            return None
        # Matching a route's pattern takes quadratic time.
        if len(request.path) > LONGEST_PATH:
            raise UnreadableBody(f"the request's path is over {LONGEST_PATH:,} characters long")
        if route := self._posts.get(request.path.encode()):
            return route
        for route in self._patterned:
            if found := route.path_regex.match(request.path):
                request.path_params = found.groupdict()
                return route
        return None

    def _without_root(self, path: str) -> str:
        """Some proxies take the prefix off and some do not. A path that is one of our routes has lost it already."""
        if not path.startswith(self._root_path + "/"):
            return path
        is_ours = len(path) <= LONGEST_PATH and any(each.match(path) for each in self._paths)
        return path if is_ours else path.removeprefix(self._root_path)

    def _failure(self, request: HttpRequest, raised: BaseException) -> HttpResponse:
        error = self.runner.failure(request.state, raised)
        status, value = request.error_shape(error)
        return status, JSON_TYPE + headers_for(error), orjson.dumps(value)


def _may_be_packed(request: HttpRequest) -> bool:
    return b"content-encoding" in request.headers or request.body[:2] == GZIP_MAGIC

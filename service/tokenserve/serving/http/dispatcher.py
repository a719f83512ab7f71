"""Finds a request's route and checks its head. Then it goes to the runner if it has a body, or to Starlette."""

from collections.abc import Coroutine, Sequence
from typing import Any
from urllib.parse import unquote

from httptools import HttpParserInvalidURLError, parse_url
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp

from tokenserve.errors import BodyTooLarge, TokenserveError, UnreadableBody
from tokenserve.serving.http.asgi import through_app
from tokenserve.serving.http.body_route import BodyRoute
from tokenserve.serving.http.cors import Cors, is_preflight
from tokenserve.serving.http.request import HttpRequest, HttpResponse
from tokenserve.serving.runner.runner import Runner

LONGEST_PATH = 1024
OPEN_FOLDER = "/static/"


class Post:
    """A route, with what each of its requests needs of it. Compiled code reads these without a lookup."""

    def __init__(self, route: BodyRoute) -> None:
        self.route, self.operation, self.name = route, route.operation, route.path_format
        self.error_shape = type(route).error_shape


class Dispatcher:
    def __init__(self, app: ASGIApp, routes: Sequence[BaseRoute], runner: Runner, open_paths: frozenset[str]) -> None:
        self.runner, self._app, self._max_body_bytes = runner, app, runner.settings.max_body_bytes
        self._open_paths, self._root_path = open_paths, runner.settings.root_path
        self.is_stopping = False  # Whether the server has stopped accepting connections.
        self._cors = Cors(app, runner.settings.cors_origin) if runner.settings.cors_origin else None
        self._paths = [route.path_regex for route in routes if isinstance(route, Route)]
        posts = [route for route in routes if isinstance(route, BodyRoute)]
        self._posts = {route.path.encode(): Post(route) for route in posts if not route.param_convertors}
        self._patterned = [Post(route) for route in posts if route.param_convertors]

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
            return request.error_reply(self.runner.note_failure(request.state, request.refusal))
        if request.route is None:
            return self._answer_by_app(request)
        return self.runner.answer(request)  # type: ignore[no-any-return]

    async def _answer_by_app(self, request: HttpRequest) -> HttpResponse:
        app = self._cors.preflights if self._cors and is_preflight(request) else self._app
        try:
            return await through_app(app, request, self.runner)
        except Exception as raised:
            return request.error_reply(self.runner.note_failure(request.state, raised))

    def _check_head(self, request: HttpRequest) -> None:
        headers, is_post = request.headers, request.method == b"POST"
        request.state, request.is_prechecked = self.runner.begin(headers), True
        request.state.method, request.state.url = request.method, request.url
        is_open = self._cors is not None and is_preflight(request)
        if self._cors is not None and not is_open:
            request.cors_lines = self._cors.lines_for(request)
        if request.refusal is not None and not request.url:
            return
        post = self._posts.get(request.url) if is_post else None
        if post is None:
            post = self._post_by_parts(request, is_post)
        has_route = post is not None
        if post is not None:
            request.route, request.operation, request.state.route = post.route, post.operation, post.name
            request.error_shape = post.error_shape
        else:
            request.wants_body, request.body = False, b""
        if has_route or not (is_open or request.path in self._open_paths or request.path.startswith(OPEN_FOLDER)):
            self.runner.admission.check_key(headers)
        if not request.is_whole and has_route and request.declared_bytes > self._max_body_bytes:
            raise BodyTooLarge(limit=self._max_body_bytes)

    def _post_by_parts(self, request: HttpRequest, is_post: bool) -> Post | None:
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
        if post := self._posts.get(request.path.encode()):
            return post
        for post in self._patterned:
            if found := post.route.path_regex.match(request.path):
                request.path_params = found.groupdict()
                return post
        return None

    def _without_root(self, path: str) -> str:
        """Some proxies take the prefix off and some do not. A path that is one of our routes has lost it already."""
        if not path.startswith(self._root_path + "/"):
            return path
        is_ours = len(path) <= LONGEST_PATH and any(each.match(path) for each in self._paths)
        return path if is_ours else path.removeprefix(self._root_path)

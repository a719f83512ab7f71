"""Lets pages from other origins call us. Starlette's middleware decides, though only preflights pass through it."""

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from tokenserve.errors import UnreadableBody
from tokenserve.serving.http.request import HttpRequest
from tokenserve.serving.runner.log_fields import bounded

EXPOSED_HEADERS = b"access-control-expose-headers: x-request-id, x-cache, retry-after\r\n"
VARY = b"vary: origin\r\n"


class PreflightRefused(UnreadableBody):
    code = "cors_refused"


class Cors:
    def __init__(self, app: ASGIApp, origins: list[str]) -> None:
        # Providers' SDKs send many headers of their own, so any is allowed.
        self._rules = CORSMiddleware(app, origins, allow_methods=("GET", "HEAD", "POST"), allow_headers=("*",))

    async def preflights(self, scope: Scope, receive: Receive, send: Send) -> None:
        """A refusal is raised, so that it is logged. A browser shows the page no reason."""
        reply = self._rules.preflight_response(headers := Headers(scope=scope))
        if reply.status_code != 200:
            cause = f"{bytes(reply.body).decode()}, for a page at {bounded(headers['origin'])}"
            raise PreflightRefused(cause, remedy="--cors-origin lists the origins that may GET and POST")
        await reply(scope, receive, send)

    def lines_for(self, request: HttpRequest) -> bytes:
        """The header lines that let the request's page read the reply, whether or not that is an error."""
        origin = request.headers.get(b"origin")
        if not origin or not self._rules.is_allowed_origin(origin.decode("latin-1")):
            return VARY
        allowed = b"*" if self._rules.allow_all_origins else origin
        return b"access-control-allow-origin: %b\r\n%b%b" % (allowed, EXPOSED_HEADERS, VARY)


def is_preflight(request: HttpRequest) -> bool:
    """A browser asks this before the real request, and sends no key with it."""
    headers = request.headers
    return request.method == b"OPTIONS" and b"origin" in headers and b"access-control-request-method" in headers

"""Lets pages from other origins call us. Starlette's middleware decides, though only preflights pass through it."""

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from tokenserve.http.exchange import Exchange

EXPOSED_HEADERS = b"access-control-expose-headers: x-request-id, x-cache, retry-after\r\n"
VARY = b"vary: origin\r\n"


class Cors:
    def __init__(self, app: ASGIApp, origins: list[str]) -> None:
        # Providers' SDKs send many headers of their own, so any is allowed.
        self.preflights = CORSMiddleware(app, origins, allow_methods=("GET", "HEAD", "POST"), allow_headers=("*",))

    def lines_for(self, exchange: Exchange) -> bytes:
        """The header lines that let the request's page read the reply, whether or not that is an error."""
        origin = exchange.headers.get(b"origin")
        if not origin or not self.preflights.is_allowed_origin(origin.decode("latin-1")):
            return VARY
        allowed = b"*" if self.preflights.allow_all_origins else origin
        return b"access-control-allow-origin: %b\r\n%b%b" % (allowed, EXPOSED_HEADERS, VARY)


def is_preflight(exchange: Exchange) -> bool:
    """A browser asks this before the real request, and sends no key with it."""
    headers = exchange.headers
    return exchange.method == b"OPTIONS" and b"origin" in headers and b"access-control-request-method" in headers

"""What the runner keeps of one request, from its first header to its line in the log."""

import os
import re
import secrets
from asyncio import Future
from time import perf_counter
from typing import Any

from tokenserve.billing.resolver import Resolver
from tokenserve.errors import TokenserveError
from tokenserve.serving.cache.tiers import Cache
from tokenserve.serving.operations.context import RequestContext
from tokenserve.serving.runner.reservation import Reservation
from tokenserve.serving.settings import Settings

USABLE_ID = re.compile(rb"[A-Za-z0-9_.:=/+-]{1,128}")
LARGEST_KEPT_BYTES = 8 << 20

_process = secrets.token_hex(6)
_last_number = 0


def _rename_process() -> None:
    global _process
    _process = secrets.token_hex(6)


os.register_at_fork(after_in_child=_rename_process)


class RequestState(RequestContext):
    """It adds to what the operation sees. No metric's label comes from the user."""

    def __init__(
        self, resolver: Resolver, settings: Settings, cache: Cache | None, headers: dict[bytes, bytes]
    ) -> None:
        self.open(resolver, settings, cache, request_id(headers.get(b"x-request-id")))
        self.started = perf_counter()
        self.route, self.vocabulary = "other", ""
        self.body_bytes = 0
        self.error: TokenserveError | None = None

        # These are as the caller sent them, and are only for the log and the trace.
        self.headers = headers
        self.method = self.url = b""
        self.client: str | None = None
        self.asked_model: object = None

        # A request that is answered at once holds none of these.
        self.reservation: Reservation | None = None  # It comes with a slot among the requests in flight.
        self.work_bytes = 0  # Of the memory pool.
        self.job: Future[Any] | None = None  # What it last gave a thread to do.

    def note_arrival(self, address: bytes, body: bytes | bytearray) -> None:
        """`address` is a URL with its query, or a gRPC method. `body` has been inflated."""
        self.size = len(address) + len(body)
        self.as_sent = (body, address) if self.size <= LARGEST_KEPT_BYTES else None


def request_id(offered: bytes | None) -> str:
    """The caller's own, if it is harmless in a header and a log."""
    global _last_number
    if offered and USABLE_ID.fullmatch(offered):
        return offered.decode()
    _last_number += 1
    return f"{_process}-{_last_number}"

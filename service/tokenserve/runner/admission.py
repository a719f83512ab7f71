"""Who gets in: callers with a key, while there is room. Nobody queues; a refusal is immediate."""

import hashlib
from collections.abc import Callable

from tokenserve.errors import Overloaded, Unauthorized
from tokenserve.runner.call import Call
from tokenserve.runner.metrics import Metrics
from tokenserve.settings import Settings

# Looks up a header, or gRPC metadata, by its lower-case name.
Header = Callable[[bytes], bytes | None]

# Requests up to this size are bounded by their number alone, so that large ones cannot shut them out.
SMALL_BYTES = 64 << 10


class Admission:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self._settings, self._metrics = settings, metrics
        self._requests = self._bytes = 0
        # Digests are compared, so the time taken says nothing of a key.
        self._keys = {hashlib.sha256(key.encode()).digest() for key in settings.api_keys}

    def check_key(self, header: Header) -> None:
        if not self._keys:
            return
        scheme, _, bearer = (header(b"authorization") or b"").partition(b" ")
        offered = [bearer if scheme.lower() == b"bearer" else None, header(b"x-api-key"), header(b"x-goog-api-key")]
        if not any(hashlib.sha256(key.strip()).digest() in self._keys for key in offered if key):
            self._metrics.refusals.labels("unauthorized").inc()
            raise Unauthorized("the API key is missing or wrong", remedy="send it as `Authorization: Bearer KEY`")

    def admit(self, call: Call, header: Header) -> None:
        """Gives the call a permit, which it holds until `release`."""
        self.check_key(header)
        if self._requests >= self._settings.max_requests_in_flight:
            raise self._refusal("requests")
        self._requests, call.admitted = self._requests + 1, True
        self._metrics.requests_in_flight.set(self._requests)

    def hold(self, call: Call, size: int) -> None:
        """Raises the call's share to this many bytes. A request that is alone always gets it."""
        if size <= SMALL_BYTES or size <= call.held_bytes:
            return
        others = self._bytes - call.held_bytes
        if others and others + size > self._settings.max_bytes_in_flight:
            raise self._refusal("bytes")
        self._bytes, call.held_bytes = others + size, size
        self._metrics.bytes_in_flight.set(self._bytes)

    def release(self, call: Call) -> None:
        if call.admitted:
            self._requests -= 1
            self._metrics.requests_in_flight.set(self._requests)
        if call.held_bytes:
            self._bytes -= call.held_bytes
            self._metrics.bytes_in_flight.set(self._bytes)

    def _refusal(self, reason: str) -> Overloaded:
        self._metrics.refusals.labels(reason).inc()
        return Overloaded(f"the server has too many {reason} in flight", remedy="try again in a second")

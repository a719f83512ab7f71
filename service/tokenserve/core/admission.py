"""Who gets in: callers with a key, while there is room. Nobody queues; a refusal is immediate."""

import hashlib
from collections.abc import Callable
from types import TracebackType

from tokenserve.core.metrics import Metrics
from tokenserve.core.settings import Settings
from tokenserve.errors import Overloaded, Unauthorized

# Requests up to this size are bounded by their number alone, so that large ones cannot shut them out.
SMALL_BYTES = 64 << 10


class Admission:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self.settings, self.metrics = settings, metrics
        self.requests = self.bytes = 0
        # Digests are compared, so the time taken says nothing of a key.
        self._keys = {hashlib.sha256(key.encode()).digest() for key in settings.api_keys}

    @property
    def needs_key(self) -> bool:
        return bool(self._keys)

    def check_key(self, header: Callable[[bytes], bytes | None]) -> None:
        """`header` looks up a header, or gRPC metadata, by its lower-case name."""
        scheme, _, bearer = (header(b"authorization") or b"").partition(b" ")
        offered = [bearer if scheme.lower() == b"bearer" else None, header(b"x-api-key"), header(b"x-goog-api-key")]
        if not any(hashlib.sha256(key.strip()).digest() in self._keys for key in offered if key):
            self.metrics.refusals.labels("unauthorized").inc()
            raise Unauthorized("the API key is missing or wrong; send it as `Authorization: Bearer KEY`")

    def refuse(self, reason: str) -> Overloaded:
        self.metrics.refusals.labels(reason).inc()
        return Overloaded(f"the server has too many {reason} in flight; try again in a second")


class Ticket:
    """One request's share, held from its first byte until its reply is sent."""

    __slots__ = ("_admission", "_bytes")

    def __init__(self, admission: Admission) -> None:
        self._admission, self._bytes = admission, 0

    def __enter__(self) -> "Ticket":
        admission = self._admission
        if admission.requests >= admission.settings.max_requests_in_flight:
            raise admission.refuse("requests")
        admission.requests += 1
        admission.metrics.requests_in_flight.set(admission.requests)
        return self

    def hold(self, size: int) -> None:
        """Raises the share to this many bytes. A request that is alone always gets it."""
        if size <= SMALL_BYTES or size <= self._bytes:
            return
        admission = self._admission
        others = admission.bytes - self._bytes
        if others and others + size > admission.settings.max_bytes_in_flight:
            raise admission.refuse("bytes")
        admission.bytes, self._bytes = others + size, size
        admission.metrics.bytes_in_flight.set(admission.bytes)

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        admission = self._admission
        admission.requests -= 1
        admission.metrics.requests_in_flight.set(admission.requests)
        if self._bytes:
            admission.bytes -= self._bytes
            admission.metrics.bytes_in_flight.set(admission.bytes)

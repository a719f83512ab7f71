"""Who gets in: callers with a key, while there is room for what they hold. A refusal is immediate."""

import hashlib
from time import monotonic

from tokenserve.errors import Overloaded, Unauthorized
from tokenserve.serving.runner.metrics import Metrics
from tokenserve.serving.runner.reservation import PATIENCE_SECONDS, Share
from tokenserve.serving.settings import Settings

# Headers, or gRPC metadata, by lower-case name.
Headers = dict[bytes, bytes]

# So little is bounded well enough by the number of connections and requests.
UNCOUNTED_BYTES = 4 << 10
# Small shares have room of their own on top of the limit, so that large ones cannot shut them out. At the default
# limit of 128 MiB, a share of up to 1 MiB is small, and that room is 32 MiB.
SMALL_SHARES_IN_LIMIT, SMALL_ROOMS_IN_LIMIT, LEAST_SMALL_SHARE = 128, 4, 64 << 10


class Admission:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self.bytes, self.is_short_of_memory = 0, False
        self._requests = self._small_bytes = 0
        self._metrics, self._max_requests = metrics, settings.max_requests_in_flight
        self._max_bytes = settings.max_bytes_in_flight
        self._small_share = max(self._max_bytes // SMALL_SHARES_IN_LIMIT, LEAST_SMALL_SHARE)
        self._small_room = max(self._max_bytes // SMALL_ROOMS_IN_LIMIT, 16 * LEAST_SMALL_SHARE)
        self._at_clients_pace: set[Share] = set()
        self.use_keys(settings.api_keys)

    def use_keys(self, keys: list[str]) -> None:
        # Digests are compared, so the time taken says nothing of a key.
        self._keys = {hashlib.sha256(key.encode()).digest() for key in keys}

    def check_key(self, headers: Headers) -> None:
        if not self._keys:
            return
        scheme, _, bearer = headers.get(b"authorization", b"").partition(b" ")
        bearer = bearer if scheme.lower() == b"bearer" else b""
        for key in (bearer, headers.get(b"x-api-key"), headers.get(b"x-goog-api-key")):
            if key and hashlib.sha256(key.strip()).digest() in self._keys:
                return
        self._metrics.refusals.labels("unauthorized").inc()
        raise Unauthorized("the API key is missing or wrong", remedy="send it as `Authorization: Bearer KEY`")

    def take_permit(self) -> None:
        """For a request that has arrived whole and has to wait for something. Idle and slow clients hold none."""
        if self._requests >= self._max_requests:
            raise self.refusal("requests")
        self._requests += 1
        self._metrics.requests_in_flight.set(self._requests)

    def return_permit(self) -> None:
        self._requests -= 1
        self._metrics.requests_in_flight.set(self._requests)

    def resize(self, share: Share, size: int) -> None:
        """Sets a share's bytes, if there is room for them. A share that is alone always has room."""
        if size > max(share.bytes, UNCOUNTED_BYTES):
            self._make_room(share, size, may_overflow=False)
        self.record(share, size)

    def check_reply(self, share: Share | None, size: int) -> None:
        """A reply has been paid for, so it may pass the limit, as long as the others are within it."""
        if size > UNCOUNTED_BYTES:
            self._make_room(share or Share(), size, may_overflow=True)

    def record(self, share: Share, size: int) -> None:
        """Sets a share's bytes whether or not there is room, for memory that is already spent."""
        size = size if size > UNCOUNTED_BYTES else 0
        if size == share.bytes:
            return
        if share.give_way and not share.bytes:
            share.slow_after = monotonic() + PATIENCE_SECONDS
            self._at_clients_pace.add(share)
        elif not size:
            self._at_clients_pace.discard(share)
        self._small_bytes += self._if_small(size) - self._if_small(share.bytes)
        self.bytes += size - share.bytes
        share.bytes = size
        self._metrics.bytes_in_flight.set(self.bytes)

    def refusal(self, reason: str) -> Overloaded:
        self._metrics.refusals.labels(reason).inc()
        return Overloaded(f"the server has too many {reason} in flight", remedy="try again in a second")

    def _make_room(self, share: Share, size: int, may_overflow: bool) -> None:
        """Asks slow clients to give way until the share fits. One that may overflow needs only the others to fit."""

        limit = 0 if self.is_short_of_memory else self._max_bytes

        def fits() -> bool:
            others = self.bytes - share.bytes
            small = self._small_bytes - self._if_small(share.bytes) + size
            return (
                not others
                or (others <= self._max_bytes if may_overflow else others + size <= limit)
                or (size <= self._small_share and small <= self._small_room)
            )

        if fits():
            return
        now = monotonic()
        slow = [other for other in self._at_clients_pace if other.slow_after < now and other is not share]
        for other in sorted(slow, key=lambda other: other.bytes, reverse=True):
            assert other.give_way
            other.give_way()
            if fits():
                return
        raise self.refusal("bytes")

    def _if_small(self, size: int) -> int:
        return size if size <= self._small_share else 0

"""Who gets in: callers with a key, while there is room for what they hold. A refusal is immediate."""

import hashlib
from functools import partial
from operator import attrgetter
from time import monotonic

from tokenserve.errors import Overloaded, Unauthorized
from tokenserve.serving.runner.metrics import Metrics
from tokenserve.serving.runner.reservation import PROGRESS_SECONDS, Reservation
from tokenserve.serving.runner.turns import Turns
from tokenserve.serving.settings import Settings

# Headers, or gRPC metadata, by lower-case name.
Headers = dict[bytes, bytes]

# So little is bounded well enough by the number of connections and requests.
UNCOUNTED_BYTES = 4 << 10
# Small reservations have room of their own on top of the limit, so that large ones cannot shut them out. At the default
# limit of 128 MiB, a reservation of up to 1 MiB is small, and that room is 32 MiB.
SMALL_PER_LIMIT, SMALL_ROOMS_PER_LIMIT, ALWAYS_SMALL_BYTES = 128, 4, 64 << 10
# There may be thousands of slow clients, and thousands of requests a second for their room.
SORTING_SECONDS = 0.05
# Each eviction is an error to send and to log. Any more than this wait for a turn, and their room is lent meanwhile.
EVICTIONS_PER_SORTING = 64


class Admission:
    def __init__(self, settings: Settings, metrics: Metrics, endings: Turns) -> None:
        self.bytes, self.is_short_of_memory = 0, False
        self._requests = self._small_bytes = 0
        self._metrics, self._max_requests = metrics, settings.max_requests_in_flight
        self._max_bytes = settings.max_bytes_in_flight
        self._max_small_bytes = max(self._max_bytes // SMALL_PER_LIMIT, ALWAYS_SMALL_BYTES)
        self._small_room = max(self._max_bytes // SMALL_ROOMS_PER_LIMIT, 16 * ALWAYS_SMALL_BYTES)
        self._evictable: set[Reservation] = set()
        self._slow: list[Reservation] = []  # The largest is last.
        self._sort_again_at, self._evictions_left = 0.0, 0
        self._endings, self._lent_bytes, self._lent_small_bytes = endings, 0, 0
        self._awaiting_eviction: set[Reservation] = set()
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

    def take_slot(self) -> None:
        """For a request that has arrived whole and has to wait for something. Idle and slow clients hold none."""
        if self._requests >= self._max_requests:
            raise self.refusal("requests")
        self._requests += 1
        self._metrics.requests_in_flight.set(self._requests)

    def release_slot(self) -> None:
        self._requests -= 1
        self._metrics.requests_in_flight.set(self._requests)

    def resize(self, reservation: Reservation, size: int) -> None:
        """Sets a reservation's bytes, if there is room for them. The only large reservation always has room."""
        if size > max(reservation.bytes, UNCOUNTED_BYTES):
            self._make_room(reservation, size, may_overflow=False)
        self.record(reservation, size)

    def check_reply(self, reservation: Reservation | None, size: int) -> None:
        """A reply has been paid for, so it may pass the limit, as long as the others are within it."""
        if size > UNCOUNTED_BYTES:
            self._make_room(reservation or Reservation(), size, may_overflow=True)

    def record(self, reservation: Reservation, size: int) -> None:
        """Sets a reservation's bytes whether or not there is room, for memory that is already spent."""
        size = size if size > UNCOUNTED_BYTES else 0
        if size == reservation.bytes:
            return
        self._call_off_eviction(reservation)
        if reservation.evict and not reservation.bytes:
            reservation.slow_after = monotonic() + PROGRESS_SECONDS
            self._evictable.add(reservation)
        elif not size:
            self._evictable.discard(reservation)
        self._small_bytes += self._if_small(size) - self._if_small(reservation.bytes)
        self.bytes += size - reservation.bytes
        reservation.bytes = size
        self._metrics.bytes_in_flight.set(self.bytes)

    def refusal(self, reason: str) -> Overloaded:
        self._metrics.refusals.labels(reason).inc()
        return Overloaded(f"the server has too many {reason} in flight", remedy="try again in a second")

    def _make_room(self, reservation: Reservation, size: int, may_overflow: bool) -> None:
        """Evicts slow clients until the reservation fits. One that may overflow needs only the others to fit."""

        limit = 0 if self.is_short_of_memory else self._max_bytes

        def fits() -> bool:
            others = self.bytes - self._lent_bytes - reservation.bytes
            small = self._small_bytes - self._lent_small_bytes - self._if_small(reservation.bytes)
            return (
                (size > self._max_small_bytes and others == small <= self._small_room)
                or (others <= self._max_bytes if may_overflow else others + size <= limit)
                or (size <= self._max_small_bytes and small + size <= self._small_room)
            )

        self._call_off_eviction(reservation)
        if fits():
            return
        if (now := monotonic()) > self._sort_again_at:
            self._slow = sorted([other for other in self._evictable if other.slow_after < now], key=attrgetter("bytes"))
            self._sort_again_at, self._evictions_left = now + SORTING_SECONDS, EVICTIONS_PER_SORTING
        while self._slow and self._lent_bytes < self._max_bytes:
            other = self._slow.pop()
            if other.evict and other.bytes and other.slow_after < now and other is not reservation:
                if self._evictions_left:
                    self._evictions_left -= 1
                    other.evict()
                else:
                    self._schedule_eviction(other)
                if fits():
                    return
        raise self.refusal("bytes")

    def _schedule_eviction(self, reservation: Reservation) -> None:
        if reservation not in self._awaiting_eviction:
            self._awaiting_eviction.add(reservation)
            self._lent_bytes += reservation.bytes
            self._lent_small_bytes += self._if_small(reservation.bytes)
            self._endings.add(partial(self._evict_in_turn, reservation))

    def _evict_in_turn(self, reservation: Reservation) -> None:
        if self._call_off_eviction(reservation) and reservation.evict:
            reservation.evict()

    def _call_off_eviction(self, reservation: Reservation) -> bool:
        """A client that has moved since may be on another request by now. True if it was to be evicted."""
        if reservation not in self._awaiting_eviction:
            return False
        self._awaiting_eviction.remove(reservation)
        self._lent_bytes -= reservation.bytes
        self._lent_small_bytes -= self._if_small(reservation.bytes)
        return True

    def _if_small(self, size: int) -> int:
        return size if size <= self._max_small_bytes else 0

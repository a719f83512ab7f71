"""Bounds the calls that are waiting for a message, and the memory that their messages take on the way in.

gRPC gathers each message out of our sight, and tells us its size only when it is whole. So these bytes cannot be
counted as they arrive, and two heuristics take their place. After a large message, only as many calls may go on waiting
as messages of that size would fit in memory. And when the process grows by more than admission, the memory pool and the
cache account for, waiting calls are refused until it stops.
"""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from tokenserve.errors import Draining, SlowBody
from tokenserve.serving.runner.runner import Runner

T = TypeVar("T")

WATCH_SECONDS = 0.01
# What is not accounted for may grow this fast without blame, as the word caches do while they fill.
DRIFT_BYTES_PER_SECOND = 1 << 20
WAITERS_PER_SLOT = 2
# At shutdown, a stream that has had no message for this long is idle, and is ended.
GRACE_SECONDS = 2
LARGE_MESSAGE_BYTES, REMEMBERED_SECONDS = 4 << 20, 2

# The calls that wait for a message, in the order of their arrival, each with the time when it began to wait.
Waiters = dict[asyncio.Timeout, float]


class Receiver:
    def __init__(self, runner: Runner) -> None:
        self._runner, self._loop = runner, asyncio.get_running_loop()
        self._most_waiters = WAITERS_PER_SLOT * runner.settings.max_requests_in_flight
        self._single, self._streaming = Waiters(), Waiters()
        self._largest, self._forget_largest_at = 0, 0.0  # The bytes of a large message that came lately.
        self._refused: set[asyncio.Timeout] = set()
        self._is_watching = self._is_stopping = False
        self._usual_unexplained = self._last_unexplained = self._watched_at = 0.0

    def end_idle_streams(self) -> None:
        """From now on. A stream whose messages keep coming may finish."""
        self._is_stopping = True
        for wait, since in self._streaming.items():
            if not wait.expired():
                wait.reschedule(since + GRACE_SECONDS)

    async def receive(self, message: Awaitable[T], is_streaming: bool) -> T:
        """Waits for a message, for as long as an HTTP body may take or, on a stream, an idle connection may last."""
        settings = self._runner.settings
        seconds = settings.keep_alive if is_streaming else settings.body_timeout
        if is_streaming and self._is_stopping:
            seconds = GRACE_SECONDS
        waiters = self._streaming if is_streaming else self._single
        if len(waiters) >= self._most_waiters:
            self._refuse(waiters, [next(iter(waiters))])
        if not self._is_watching:
            self._is_watching, self._usual_unexplained = True, self._unexplained()
            self._loop.call_later(WATCH_SECONDS, self._watch)
        try:
            async with asyncio.timeout(seconds) as wait:
                waiters[wait] = self._loop.time()
                received = await message
        except TimeoutError:
            if wait in self._refused:
                raise self._runner.admission.refusal("bytes") from None
            if is_streaming and self._is_stopping:
                raise Draining("the server is stopping", remedy="open the stream again") from None
            raise SlowBody(f"no message arrived for {seconds:g} seconds") from None
        finally:
            waiters.pop(wait, None)
            self._refused.discard(wait)
        if isinstance(received, bytes) and len(received) >= max(self._largest // 2, LARGE_MESSAGE_BYTES):
            self._largest = max(self._largest, len(received))
            self._forget_largest_at = self._loop.time() + REMEMBERED_SECONDS
        return received

    def _watch(self) -> None:
        # A small message is whole by the next poll, so only calls that were already waiting at the last one are slow.
        last_poll, self._watched_at = self._watched_at, self._loop.time()
        self._refuse_if_growing(last_poll)
        if self._forget_largest_at < self._watched_at:
            self._largest = 0
        if (is_short := self._runner.admission.is_short_of_memory) or self._largest:
            # gRPC holds each message twice while it hands it over.
            room = 0 if is_short else self._runner.settings.max_bytes_in_flight // (2 * self._largest)
            self._refuse(self._single, _slow(self._single, last_poll)[max(room, 1) :])
        self._is_watching = bool(self._single or self._streaming or self._largest)
        if self._is_watching:
            self._loop.call_later(WATCH_SECONDS, self._watch)

    def _refuse_if_growing(self, last_poll: float) -> None:
        settings, unexplained = self._runner.settings, self._unexplained()
        if not self._runner.memory_pool.used:
            self._usual_unexplained = min(self._usual_unexplained + DRIFT_BYTES_PER_SECOND * WATCH_SECONDS, unexplained)
        excess, is_growing = unexplained - self._usual_unexplained, unexplained > self._last_unexplained
        self._last_unexplained = unexplained
        if is_growing and excess > (allowance := max(settings.max_bytes_in_flight, 2 * settings.max_body_bytes)):
            # A stream that waits is nearly always idle, so streams go last.
            waiters = self._single if self._single or excess <= 2 * allowance else self._streaming
            # We cannot tell whose messages they are. The newer half is refused at each poll, and the oldest may finish.
            slow = _slow(waiters, last_poll)
            self._refuse(waiters, slow[max(len(slow) // 2, 1) :])

    def _refuse(self, waiters: Waiters, refused: list[asyncio.Timeout]) -> None:
        for wait in refused:
            del waiters[wait]
            if not wait.expired():
                self._refused.add(wait)
                wait.reschedule(0)

    def _unexplained(self) -> int:
        runner = self._runner
        counted = runner.admission.bytes + runner.memory_pool.used + (runner.cache.local.size if runner.cache else 0)
        return resident - counted if (resident := runner.memory_monitor.resident_bytes()) else 0


def _slow(waiters: Waiters, last_poll: float) -> list[asyncio.Timeout]:
    return [wait for wait, since in waiters.items() if since < last_poll]

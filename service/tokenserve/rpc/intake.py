"""Bounds the calls that are waiting for a message, and the memory that their messages take on the way in.

gRPC gathers each message out of our sight, and tells us its size only when it is whole. So these bytes cannot be
counted as they arrive. Instead the process's memory is watched while any call waits. When it has grown by more than
admission, the workspace and the cache account for, waiting calls are refused until it stops.
"""

import asyncio
import mmap
import os
from collections.abc import Awaitable
from contextlib import suppress
from typing import TypeVar

from tokenserve.errors import SlowBody
from tokenserve.runner.runner import Runner

T = TypeVar("T")

WATCH_SECONDS = 0.01
# What is not accounted for may grow this fast without blame, as the word caches do while they fill.
DRIFT_BYTES_PER_SECOND = 1 << 20
WAITERS_PER_PERMIT = 2


class Intake:
    def __init__(self, runner: Runner) -> None:
        self._runner, self._loop = runner, asyncio.get_running_loop()
        self.most_waiters = WAITERS_PER_PERMIT * runner.settings.max_requests_in_flight
        # Each is in the order of arrival, and says whether the call was already waiting when memory was last looked at.
        self._single: dict[asyncio.Timeout, bool] = {}
        self._streaming: dict[asyncio.Timeout, bool] = {}
        self._refused: set[asyncio.Timeout] = set()
        self._statm: int | None = None
        with suppress(OSError):  # Only Linux has it.
            self._statm = os.open("/proc/self/statm", os.O_RDONLY)
        self._is_watching = False
        self._usual = self._last = 0.0

    async def receive(self, message: Awaitable[T], is_streaming: bool) -> T:
        """Waits for a message, for as long as an HTTP body may take or, on a stream, an idle connection may last."""
        settings = self._runner.settings
        seconds = settings.keep_alive if is_streaming else settings.body_timeout
        waiters = self._streaming if is_streaming else self._single
        if len(waiters) >= self.most_waiters:
            self._refuse(waiters, next(iter(waiters)))
        if not self._is_watching and self._statm is not None:
            self._is_watching, self._usual = True, self._unexplained()
            self._loop.call_later(WATCH_SECONDS, self._watch)
        try:
            async with asyncio.timeout(seconds) as wait:
                waiters[wait] = False
                return await message
        except TimeoutError:
            if wait in self._refused:
                raise self._runner.admission.refusal("bytes") from None
            raise SlowBody(f"no message arrived for {seconds:g} seconds") from None
        finally:
            waiters.pop(wait, None)
            self._refused.discard(wait)

    def _watch(self) -> None:
        unexplained, allowance = self._unexplained(), self._runner.settings.max_bytes_in_flight
        if not self._runner.workspace.used:
            self._usual = min(self._usual + DRIFT_BYTES_PER_SECOND * WATCH_SECONDS, unexplained)
        excess, is_growing, self._last = unexplained - self._usual, unexplained > self._last, unexplained
        # A stream that waits is nearly always idle, so streams go last.
        waiters = self._single if self._single or excess <= 2 * allowance else self._streaming
        if excess > max(allowance, self._runner.settings.max_body_bytes * 2) and is_growing:
            # A small message is whole by the next look, so only calls that were already waiting at the last one go.
            slow = [wait for wait, was_waiting in waiters.items() if was_waiting]
            for wait in slow[len(slow) // 2 :]:
                self._refuse(waiters, wait)
        if excess > allowance // 2:
            for each in (self._single, self._streaming):
                each.update(dict.fromkeys(each, True))
        self._is_watching = bool(self._single or self._streaming)
        if self._is_watching:
            self._loop.call_later(WATCH_SECONDS, self._watch)

    def _refuse(self, waiters: dict[asyncio.Timeout, bool], wait: asyncio.Timeout) -> None:
        del waiters[wait]
        if not wait.expired():
            self._refused.add(wait)
            wait.reschedule(0)

    def _unexplained(self) -> int:
        assert self._statm is not None
        runner, resident = self._runner, int(os.pread(self._statm, 128, 0).split()[1]) * mmap.PAGESIZE
        return (
            resident - runner.admission.bytes - runner.workspace.used - (runner.cache.local.size if runner.cache else 0)
        )

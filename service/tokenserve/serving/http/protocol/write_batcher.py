"""Sends together the small replies that one turn of the event loop has made.

A write that wakes a client leaves the processor's caches and predictors cold. So answering several connections and
then writing to each of them takes less time than doing both for one after another.
"""

import asyncio
from collections.abc import Callable
from time import perf_counter

LARGEST_HELD_BYTES = 8 << 10
LONGEST_HOLD_SECONDS = 0.001


class WriteBatcher:
    def __init__(self) -> None:
        self._senders: list[Callable[[], None]] = []
        self._due = 0.0
        self._is_scheduled = False

    def hold(self, send: Callable[[], None]) -> None:
        """Calls `send` before the event loop next waits."""
        if not self._senders:
            self._due = perf_counter() + LONGEST_HOLD_SECONDS
        self._senders.append(send)
        if not self._is_scheduled:
            self._is_scheduled = True
            asyncio.get_running_loop().call_soon(self._end_turn)

    def send_if_due(self, now: float) -> None:
        """A connection calls this before it starts on more work, so that a busy turn does not keep replies waiting."""
        if self._senders and now > self._due:
            self._send_all()

    def _end_turn(self) -> None:
        self._is_scheduled = False
        self._send_all()

    def _send_all(self) -> None:
        senders, self._senders = self._senders, []
        for send in senders:
            send()

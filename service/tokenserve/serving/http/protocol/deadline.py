"""One timer for a connection's whole life."""

import asyncio
from collections.abc import Callable
from functools import partial
from math import inf

from tokenserve.serving.runner.turns import Turns


class Deadline:
    """Moving it later costs nothing: the timer goes off at the old time, and only then is it set again.

    Thousands may pass at the same moment, so each waits for a turn.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop, turns: Turns, expire: Callable[[], None]) -> None:
        self._turns, self._loop, self._time = turns, loop, loop.time
        self._expire: Callable[[], None] | None = expire
        self._due = self._timer_due = inf
        self._timer: asyncio.TimerHandle | None = None

    def set(self, seconds: float) -> None:
        self._due = self._time() + seconds
        if self._due < self._timer_due:
            self._set_timer()

    def cancel(self) -> None:
        self._due = inf
        self._set_timer()

    def close(self) -> None:
        """It lets go of its owner, which only the garbage collector could otherwise free."""
        self.cancel()
        self._expire = None

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer_due, self._timer = self._due, None
        if self._due < inf:
            self._timer = self._loop.call_at(self._due, self._turns.add, partial(self._go_off, self._due))

    def _go_off(self, timer_due: float) -> None:
        is_due = self._due <= timer_due
        if is_due:
            self._due = inf
        self._set_timer()
        if is_due and self._expire:
            self._expire()

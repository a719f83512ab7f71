"""One timer for a connection's whole life."""

import asyncio
from collections.abc import Callable
from math import inf


class Deadline:
    """Moving it later costs nothing: the timer goes off at the old time, and only then is it set again."""

    def __init__(self, loop: asyncio.AbstractEventLoop, expire: Callable[[], None]) -> None:
        self._loop, self._time, self._expire = loop, loop.time, expire
        self._due = self._timer_due = inf
        self._timer: asyncio.TimerHandle | None = None

    def set(self, seconds: float) -> None:
        self._due = self._time() + seconds
        if self._due < self._timer_due:
            self._set_timer()

    def cancel(self) -> None:
        self._due = inf
        self._set_timer()

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer_due = self._due
        self._timer = None if self._due == inf else self._loop.call_at(self._due, self._go_off)

    def _go_off(self) -> None:
        is_due = self._due <= self._timer_due
        if is_due:
            self._due = inf
        self._set_timer()
        if is_due:
            self._expire()

"""A queue of work for the event loop, of which there may be more than one of its iterations should do."""

import asyncio
from collections import deque
from collections.abc import Callable
from time import perf_counter

SHARED_SECONDS = 0.002


class Turns:
    """All that waits here shares one short part of each iteration, so a hundred delay others no more than two do."""

    def __init__(self) -> None:
        self._is_scheduled = False
        self._waiting: deque[Callable[[], None]] = deque()

    def add(self, take_turn: Callable[[], None]) -> None:
        self._waiting.append(take_turn)
        self._schedule()

    def finish(self) -> None:
        """Gives every turn now, since the event loop is about to stop."""
        while self._waiting:
            self._waiting.popleft()()

    def _schedule(self) -> None:
        if self._waiting and not self._is_scheduled:
            self._is_scheduled = True
            asyncio.get_running_loop().call_soon(self._run)

    def _run(self) -> None:
        until = perf_counter() + SHARED_SECONDS
        try:
            for _ in range(len(self._waiting)):
                self._waiting.popleft()()
                if perf_counter() > until:
                    break
        finally:
            self._is_scheduled = False
            self._schedule()

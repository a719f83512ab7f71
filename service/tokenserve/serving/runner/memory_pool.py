"""The memory that large jobs use while they run: their parsed requests, their ids, and their replies as they grow."""

import asyncio


class MemoryPool:
    """Jobs wait here for their turn, in order. A new job holds only what admission has counted while it waits."""

    def __init__(self, capacity: int) -> None:
        self.used = 0
        self._capacity = capacity
        self._held_by_waiters = 0
        self._new_jobs, self._growing_jobs, self._changed = asyncio.Lock(), asyncio.Lock(), asyncio.Event()

    async def reserve(self, more: int, held: int) -> None:
        """Waits for room. A job that is alone always has it.

        A job may ask for more than it `held`, once its request is parsed. Two such jobs would wait for each other for
        ever, so one counts as alone when all the others are waiting too.
        """
        self._held_by_waiters += held
        self._changed.set()
        try:
            async with self._growing_jobs if held else self._new_jobs:
                while self.used + more > self._capacity and self.used > (self._held_by_waiters if held else 0):
                    self._changed.clear()
                    await self._changed.wait()
                self.used += more
        finally:
            self._held_by_waiters -= held

    def release(self, size: int) -> None:
        self.used -= size
        self._changed.set()

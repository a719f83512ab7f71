"""Puts the event loop before the threads, for as long as they have jobs. `base/gil.py` says why."""

import asyncio

from tokenserve.base import gil

# The loop is late when it has missed one whole beat. However long its turns are, jobs thus run for part of each.
HEARTBEAT_SECONDS = 0.005


class LoopPriority:
    def __init__(self) -> None:
        self._jobs, self._is_beating = 0, False

    def hold_during(self, job: asyncio.Future[object]) -> None:
        self._jobs += 1
        job.add_done_callback(self._forget)
        if not self._is_beating:
            self._beat()

    def _forget(self, _: asyncio.Future[object]) -> None:
        self._jobs -= 1

    def _beat(self) -> None:
        self._is_beating = self._jobs > 0
        gil.heartbeat(2 * HEARTBEAT_SECONDS if self._is_beating else None)
        if self._is_beating:
            asyncio.get_running_loop().call_later(HEARTBEAT_SECONDS, self._beat)

"""Puts the event loop before the threads, for as long as they have jobs. `base/gil.py` says why."""

import asyncio
from time import monotonic

from tokenserve.base import gil

# The loop is late when it has missed one whole beat.
HEARTBEAT_SECONDS = 0.005
# A loop whose iterations are always long must not starve the jobs, so they run for this part of the time at least.
LEAST_SHARE_FOR_JOBS = 0.25


class LoopPriority:
    def __init__(self) -> None:
        self._jobs, self._is_beating = 0, False

    def hold_during(self, job: asyncio.Future[object]) -> None:
        self._jobs += 1
        job.add_done_callback(self._forget)
        if not self._is_beating:
            self._beat(monotonic())

    def _forget(self, _: asyncio.Future[object]) -> None:
        self._jobs -= 1

    def _beat(self, last_beat: float) -> None:
        now, self._is_beating = monotonic(), self._jobs > 0
        late_after = max(2 * HEARTBEAT_SECONDS, LEAST_SHARE_FOR_JOBS * (now - last_beat))
        gil.heartbeat(late_after if self._is_beating else None)
        if self._is_beating:
            asyncio.get_running_loop().call_later(HEARTBEAT_SECONDS, self._beat, now)

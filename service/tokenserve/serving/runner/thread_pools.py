"""Where work runs: on the event loop, or on threads. Admission bounds their queues."""

from concurrent.futures import ThreadPoolExecutor

from tokenserve.base.cores import usable_cores

# Up to this effort, a hop to a thread would cost more than it gains. More would keep other requests waiting.
QUICK_EFFORT = 32 << 10
NEVER_QUICK = QUICK_EFFORT + 1
LARGE_EFFORT = 1 << 20
MAX_THREADS = 8

Lane = ThreadPoolExecutor


class Lanes:
    """Each kind of work has threads of its own, so that a prompt never waits behind a book."""

    def __init__(self, workers: int) -> None:
        threads = max(1, min(usable_cores() // workers, MAX_THREADS))
        self.medium = Lane(threads, "medium")
        self.large = Lane(threads, "large")
        # For the service's own work, such as writing its metrics, which must go on under any load.
        self.upkeep = Lane(1, "upkeep")

    def lane_for(self, effort: int) -> Lane | None:
        """None is the event loop."""
        return None if effort <= QUICK_EFFORT else self.medium if effort < LARGE_EFFORT else self.large

    def close(self) -> None:
        for lane in (self.medium, self.large, self.upkeep):
            lane.shutdown(wait=False, cancel_futures=True)

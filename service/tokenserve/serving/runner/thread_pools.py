"""Where work runs: on the event loop, or on threads. Admission bounds their queues."""

from concurrent.futures import ThreadPoolExecutor

from tokenserve.base.cores import usable_cores

# Up to this much work, a request runs inline, which is on the event loop: a hop to a thread would cost more than it
# gains. More would keep other requests waiting.
MAX_INLINE_WORK = 32 << 10
MIN_THREAD_WORK = MAX_INLINE_WORK + 1
MIN_LARGE_WORK = 1 << 20
MAX_THREADS = 8


class ThreadPools:
    """Each kind of work has threads of its own, so that a prompt never waits behind a book."""

    def __init__(self, workers: int) -> None:
        threads = max(1, min(usable_cores() // workers, MAX_THREADS))
        self.medium = ThreadPoolExecutor(threads, "medium")
        self.large = ThreadPoolExecutor(threads, "large")
        # For the service's own work, such as writing its metrics, which must go on under any load.
        self.maintenance = ThreadPoolExecutor(1, "maintenance")

    def pool_for(self, work: int) -> ThreadPoolExecutor | None:
        """None is the event loop."""
        return None if work <= MAX_INLINE_WORK else self.medium if work < MIN_LARGE_WORK else self.large

    def close(self) -> None:
        for pool in (self.medium, self.large, self.maintenance):
            pool.shutdown(wait=False, cancel_futures=True)

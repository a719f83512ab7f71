"""The clock that limits on time are measured by."""

from time import thread_time


def cpu_seconds() -> float:
    """This thread's CPU time, so that a busy machine does not fail a request."""
    return thread_time()

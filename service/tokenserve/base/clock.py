"""The time that a request's work has taken, and whether anyone still wants its result."""

from time import thread_time

from tokenserve.errors import CallerLeft


class Clock:
    """It counts the CPU time of the thread that made it, so that a busy machine does not fail a request.

    All of a request's work shares one clock, which makes a time limit hold for the request as a whole.
    """

    __slots__ = ("_started", "search_overrun", "stopped")

    def __init__(self, stopped: bytearray | None = None) -> None:
        """Any thread may set the one byte of `stopped`. It is a buffer so that kernels can read it without the GIL."""
        self.stopped = bytearray(1) if stopped is None else stopped
        self._started = thread_time()
        self.search_overrun = 0.0  # The seconds that split patterns have taken beyond what their texts allow.

    def seconds(self) -> float:
        """The CPU time so far. It raises CallerLeft once the work is no longer wanted."""
        if self.stopped[0]:
            raise CallerLeft
        return thread_time() - self._started

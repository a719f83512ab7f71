"""What one connection or request holds of the bytes that admission allows."""

from collections.abc import Callable
from time import monotonic

# A client that takes longer than this to send or read this much is evicted when others need its room.
PROGRESS_SECONDS, PROGRESS_BYTES = 0.5, 256 << 10


class Reservation:
    """`evict`, if it has one, must free its bytes at once."""

    def __init__(self, evict: Callable[[], None] | None = None) -> None:
        self.bytes, self.evict, self.moved, self.slow_after = 0, evict, 0, 0.0

    def note_progress(self, moved: int) -> None:
        self.moved += moved
        if self.moved >= PROGRESS_BYTES:
            self.moved, self.slow_after = 0, monotonic() + PROGRESS_SECONDS

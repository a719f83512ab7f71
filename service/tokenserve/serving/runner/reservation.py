"""What one connection or request holds of the bytes that admission allows."""

from collections.abc import Callable
from time import monotonic

# A client that takes longer than this to send or read this much gives way when others need its room.
PATIENCE_SECONDS, PROGRESS_BYTES = 0.5, 256 << 10


class Share:
    """`give_way`, if it has one, must free its bytes at once."""

    def __init__(self, give_way: Callable[[], None] | None = None) -> None:
        self.bytes, self.give_way, self.moved, self.slow_after = 0, give_way, 0, 0.0

    def note_progress(self, moved: int) -> None:
        self.moved += moved
        if self.moved >= PROGRESS_BYTES:
            self.moved, self.slow_after = 0, monotonic() + PATIENCE_SECONDS

"""Keeps traffic that never repeats from paying for the in-process tier.

Looking up a new chat and storing it adds a fifth to its time. So a text that has not been seen lately is let in only
while that takes 0.25% of a core. A quiet server remembers every text at first sight, and a busy one at second.
"""

from time import monotonic

from tokenserve.serving.cache.local_tier import sample_of

SLOTS = 16_384  # repeat_filter.pxd repeats this.
# What one miss costs. Most of the part for each character is the first touch of the memory that keeps it.
SECONDS_PER_MISS, SECONDS_PER_CHAR = 80e-6, 8e-9
SHARE_OF_TIME = 0.0025
MOST_SAVED_SECONDS = 0.01


class RepeatFilter:
    """Any thread may use it. A race can only change which texts are cached."""

    def __init__(self) -> None:
        # Each slot has the mark of the last text that fell in it. Cython turns these zeros into a C array.
        self._seen = list(bytes(SLOTS))
        self._saved_seconds, self._saved_until = MOST_SAVED_SECONDS, monotonic()

    def admits(self, text: str | bytes) -> bool:
        hashed = hash(sample_of(text))
        slot, mark = hashed % SLOTS, (hashed >> 32) & 0xFFFF_FFFF
        if self._seen[slot] == mark:
            return True
        self._seen[slot] = mark
        now = monotonic()
        saved = min(self._saved_seconds + SHARE_OF_TIME * (now - self._saved_until), MOST_SAVED_SECONDS)
        can_pay = saved > 0
        if can_pay:
            # A large text may leave a debt, which a few seconds repay.
            saved = max(saved - SECONDS_PER_MISS - SECONDS_PER_CHAR * len(text), -MOST_SAVED_SECONDS)
        self._saved_seconds, self._saved_until = saved, now
        return can_pay

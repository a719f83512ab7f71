"""Keeps traffic that never repeats from paying for the in-process tier.

Looking up a new chat and storing it adds a fifth to its time. So a text that has not been seen lately is let in only
while that takes under 0.5% of a core. A quiet server remembers every text at first sight, and a busy one at second.
"""

from time import monotonic

from tokenserve.cache.local import sample_of

SLOTS = 16_384  # doorkeeper.pxd repeats this.
# What one miss costs. Most of the part for each character is the first touch of the memory that keeps it.
SECONDS_PER_MISS, SECONDS_PER_CHAR = 80e-6, 5e-9
SHARE_OF_TIME = 0.005
MOST_SAVED_SECONDS = 0.02


class Doorkeeper:
    """Any thread may use it. A race can only change which texts are cached."""

    def __init__(self) -> None:
        self._seen = list(bytes(SLOTS))  # Part of the hash of the last text that fell in each slot.
        self._saved_seconds, self._saved_until = MOST_SAVED_SECONDS, monotonic()

    def admits(self, text: str | bytes) -> bool:
        mark = hash(sample_of(text))
        slot, mark = mark % SLOTS, (mark >> 32) & 0xFFFF_FFFF
        if self._seen[slot] == mark:
            return True
        self._seen[slot] = mark
        now = monotonic()
        saved = min(self._saved_seconds + SHARE_OF_TIME * (now - self._saved_until), MOST_SAVED_SECONDS)
        cost = SECONDS_PER_MISS + SECONDS_PER_CHAR * len(text)
        # A text that costs more than can ever be saved is let in when nothing has been spent.
        can_pay = saved >= min(cost, MOST_SAVED_SECONDS)
        self._saved_seconds, self._saved_until = saved - cost if can_pay else saved, now
        return can_pay

"""The in-process tier. Any thread may use it.

Hashing a long text would add a tenth to the time of tokenizing it. So an entry is filed under a sample of its text and
keeps the text itself, which is compared, far faster than it could be hashed, only when the sample matches.
"""

import sys
import threading
from collections import OrderedDict
from collections.abc import Hashable
from time import monotonic

from tokenserve.cache.entries import Subject, Value, size_of

# Python's objects around an entry: the key, the dictionary's node, and the value's own.
ENTRY_OVERHEAD = 512
# One entry may take this share, so that a large text cannot flush the rest.
LARGEST_SHARE = 8
WHOLE_UP_TO = 2048
SAMPLED_CHARS = 96


def local_key(scope: Hashable, subject: Subject) -> Hashable:
    text = subject[0]
    if len(text) <= WHOLE_UP_TO and len(subject) == 1:
        return scope, text
    return scope, *map(_sample, subject)


def _sample(text: str | bytes) -> Hashable:
    return len(text), text[:SAMPLED_CHARS], text[:: len(text) // SAMPLED_CHARS + 1], text[-SAMPLED_CHARS:]


class LocalTier:
    """Least recently used goes first."""

    def __init__(self, max_bytes: int, lifetime_seconds: float) -> None:
        self.size = 0
        self.largest_entry = max_bytes // LARGEST_SHARE
        self._max_bytes, self._lifetime = max_bytes, lifetime_seconds
        # For each key: the subject, its value, when that expires, and the entry's size.
        self._entries: OrderedDict[Hashable, tuple[Subject, Value, float, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable, subject: Subject) -> Value | None:
        entry = self._entries.get(key)
        if entry is None or entry[0] != subject or entry[2] < monotonic():
            return None
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
        return entry[1]

    def put(self, key: Hashable, subject: Subject, value: Value) -> None:
        size = ENTRY_OVERHEAD + size_of(value) + sum(map(sys.getsizeof, subject))
        if size > self.largest_entry:
            return
        with self._lock:
            if replaced := self._entries.pop(key, None):
                self.size -= replaced[3]
            self._entries[key] = (subject, value, monotonic() + self._lifetime, size)
            self.size += size
            while self.size > self._max_bytes:
                self.size -= self._entries.popitem(last=False)[1][3]

"""The in-process tier. Any thread may use it.

Hashing a long text would add a tenth to the time of tokenizing it. So an entry is filed under a sample of its text and
keeps the text itself, which is compared, far faster than it could be hashed, only when the sample matches.
"""

import sys
import threading
from collections import OrderedDict
from collections.abc import Hashable
from time import monotonic

from tokenserve.serving.cache.entries import Subject, Value, size_of

# Python's objects around an entry: the key, the dictionary's node, and the value's own.
ENTRY_OVERHEAD = 512
# One entry may take one part in this many, so that a large text cannot flush the rest.
LARGEST_ENTRY_ONE_IN = 8
WHOLE_UP_TO = 2048
SAMPLED_CHARS = 96


def local_key(scope: Hashable, subject: Subject) -> Hashable:
    if len(subject) == 1:
        return scope, sample_of(subject[0])
    return scope, sample_of(subject[0]), sample_of(subject[1])


def sample_of(text: str | bytes) -> Hashable:
    if len(text) <= WHOLE_UP_TO:
        return text
    return len(text), text[:SAMPLED_CHARS], text[:: len(text) // SAMPLED_CHARS + 1], text[-SAMPLED_CHARS:]


class Entry:
    def __init__(self, subject: Subject, value: Value, expires: float) -> None:
        self.subject, self.value, self.expires = subject, value, expires
        self.size = ENTRY_OVERHEAD + size_of(value)
        for text in subject:
            self.size += len(text) if type(text) is bytes else sys.getsizeof(text)


class LocalTier:
    """Least recently used goes first."""

    def __init__(self, max_bytes: int, lifetime_seconds: float) -> None:
        self.size = 0
        self._hits = self._misses = 0  # These are C integers, which the GIL is enough to guard.
        self._max_bytes, self._largest_entry = max_bytes, max_bytes // LARGEST_ENTRY_ONE_IN
        self._lifetime = lifetime_seconds
        self._entries: OrderedDict[Hashable, Entry] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable, subject: Subject) -> Value | None:
        entry = self._entries.get(key)
        if entry is None or entry.subject != subject or entry.expires < monotonic():
            self._misses += 1
            return None
        self._hits += 1
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
        return entry.value

    def put(self, key: Hashable, subject: Subject, value: Value) -> None:
        entry = Entry(subject, value, monotonic() + self._lifetime)
        if entry.size > self._largest_entry:
            return
        with self._lock:
            replaced = self._entries.pop(key, None)
            if replaced is not None:
                self.size -= replaced.size
            self._entries[key] = entry
            self.size += entry.size
            while self.size > self._max_bytes:
                _, oldest = self._entries.popitem(False)
                self.size -= oldest.size

    def take_counts(self) -> tuple[int, int]:
        """The hits and the misses since the last call."""
        counts, self._hits, self._misses = (self._hits, self._misses), 0, 0
        return counts

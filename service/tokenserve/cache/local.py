"""The in-process tier. Any thread may use it."""

import threading
from collections import OrderedDict
from time import monotonic

from tokenserve.cache.entries import Value, size_of

# Python's objects around an entry: the key, the dictionary's node, and the value's own.
ENTRY_OVERHEAD = 512
# One entry may take this share, so that a large text cannot flush the rest.
LARGEST_SHARE = 8


class LocalTier:
    """Least recently used goes first."""

    def __init__(self, max_bytes: int, lifetime_seconds: float) -> None:
        self.size = 0
        self._max_bytes, self._lifetime = max_bytes, lifetime_seconds
        self._entries: OrderedDict[bytes, tuple[Value, float]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: bytes) -> Value | None:
        with self._lock:
            entry = self._entries.get(key)
            if entry is None or entry[1] < monotonic():
                return None
            self._entries.move_to_end(key)
            return entry[0]

    def put(self, key: bytes, value: Value) -> None:
        size = size_of(value) + ENTRY_OVERHEAD
        if size * LARGEST_SHARE > self._max_bytes:
            return
        with self._lock:
            if self._entries.pop(key, None) is None:
                self.size += size
            self._entries[key] = (value, monotonic() + self._lifetime)
            while self.size > self._max_bytes:
                _, (oldest, _) = self._entries.popitem(last=False)
                self.size -= size_of(oldest) + ENTRY_OVERHEAD

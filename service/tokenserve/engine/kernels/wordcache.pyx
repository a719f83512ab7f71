"""The word cache. Its contract is in wordcache.pxd."""

from libc.stdint cimport uint16_t
from libc.string cimport memcmp, memcpy

from .native cimport hash_bytes, load_acquire, store_release, try_lock

from os import urandom

cdef enum:
    INDEX_SLOTS = 1 << 18
    ARENA_BYTES = 16 << 20
    MIN_ENTRIES = 1 << 17
    MAX_ENTRIES = 1 << 19

ctypedef struct Record:  # In the arena, followed by the ids and then the word.
    uint16_t size, count


cdef class WordCache:
    def __init__(self, size_t vocabulary_size):
        cdef size_t size, entries = MIN_ENTRIES
        while entries < 4 * vocabulary_size and entries < MAX_ENTRIES:
            entries *= 2
        self._entry_pages = Pages(entries * sizeof(Entry), True)
        self._index_pages = Pages(INDEX_SLOTS * sizeof(uint64_t), True)
        self._arena_pages = Pages(ARENA_BYTES, True)
        self.entries, self.bucket_mask = <Entry*>self._entry_pages.data, entries - 2
        self._index, self._arena = <uint64_t*>self._index_pages.data, <uint8_t*>self._arena_pages.data
        self._arena_used = sizeof(Record)
        self.seed, self.second_seed = int.from_bytes(urandom(8)), int.from_bytes(urandom(8))
        for size in range(SHORT_BYTES + 1):
            mask = (1 << 8 * <object>size) - 1
            self.key_masks[size] = Key(mask & 0xFFFFFFFFFFFFFFFF, mask >> 64)

    cdef const uint32_t* find_long(self, const uint8_t* word, size_t size, size_t* count) noexcept nogil:
        if size > LONG_BYTES:
            return NULL
        cdef uint64_t hashed = hash_bytes(word, size, self.seed)
        cdef uint64_t slot = load_acquire(self._index + hashed % INDEX_SLOTS)
        if slot >> 32 != hashed >> 32:
            return NULL
        cdef const Record* record = <Record*>(self._arena + <uint32_t>slot)
        cdef const uint32_t* ids = <uint32_t*>(record + 1)
        if record.size != size or memcmp(ids + record.count, word, size):
            return NULL
        count[0] = record.count
        return ids

    cdef bint add_short(self, Key key, const uint32_t* ids, size_t count, uint32_t flags) noexcept nogil:
        """The caller is the only writer."""
        cdef Entry* entry = bucket_of(self, key)
        entry += entry.key.high != 0
        if entry.key.high or count > SHORT_IDS or key.high >> 56 > SHORT_BYTES:
            return False
        memcpy(entry.ids, ids, count * sizeof(uint32_t))
        entry.ids[SHORT_IDS - 1] |= count << COUNT_SHIFT | flags
        entry.key.low = key.low
        store_release(&entry.key.high, key.high)
        return True

    cdef void add(self, const uint8_t* word, size_t size, const uint32_t* ids, size_t count) noexcept nogil:
        cdef size_t needed = sizeof(Record) + count * sizeof(uint32_t) + (size + 3) // 4 * 4
        cdef Record* record
        cdef uint64_t hashed
        if size > LONG_BYTES or count > LONG_BYTES or not try_lock(&self._writing):
            return
        if self._arena_used + needed > ARENA_BYTES:
            self.full = True
        elif not self.add_short(key_of(self, word, size), ids, count, 0):
            record = <Record*>(self._arena + self._arena_used)
            record[0] = Record(size, count)
            memcpy(record + 1, ids, count * sizeof(uint32_t))
            memcpy(<uint32_t*>(record + 1) + count, word, size)
            hashed = hash_bytes(word, size, self.seed)
            store_release(self._index + hashed % INDEX_SLOTS, hashed >> 32 << 32 | self._arena_used)
            self._arena_used += needed
        store_release(&self._writing, 0)

    cdef WordCache renewed(self):
        cdef size_t at, entries = self.bucket_mask + 2
        cdef WordCache fresh = WordCache(entries // 4)
        fresh.seed, fresh.second_seed = self.seed, self.second_seed
        for at in range(entries):
            if self.entries[at].ids[SHORT_IDS - 1] & PERMANENT:
                fresh.entries[at] = self.entries[at]
        return fresh

# Words and their ids, shared by all threads without a lock on reading: an entry is written once and
# then published, never changed. A full cache takes no more, and the encoder swaps in a renewed one.
# There is no probing, so text built to collide costs no more than text never seen.
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from .memory cimport Pages
from .native cimport fold_multiply, load64

cdef enum:
    SHORT_BYTES = 15
    SHORT_IDS = 4
    LONG_BYTES = 255
    COUNT_SHIFT = 28
    LAST_ID_MASK = 0xFFFFFF
    PERMANENT = 0x1000000  # From the vocabulary, and carried into a renewed cache.

ctypedef struct Key:  # A short word is its own key, with its size in the last byte.
    uint64_t low, high

ctypedef struct Entry:  # Two make a bucket, which is one cache line.
    Key key
    uint32_t[SHORT_IDS] ids  # The last also holds the count and PERMANENT.


cdef class WordCache:
    cdef Pages _entry_pages, _index_pages, _arena_pages
    cdef Entry* entries
    cdef uint64_t bucket_mask, seed, second_seed
    cdef Key[SHORT_BYTES + 2] key_masks
    cdef uint64_t* _index  # For other words: half of a hash, and where the record is in the arena.
    cdef uint8_t* _arena
    cdef size_t _arena_used
    cdef uint64_t _writing
    cdef bint full
    cdef const uint32_t* find_long(self, const uint8_t* word, size_t size, size_t* count) noexcept nogil
    cdef bint add_short(self, Key key, const uint32_t* ids, size_t count, uint32_t flags) noexcept nogil
    cdef void add(self, const uint8_t* word, size_t size, const uint32_t* ids, size_t count) noexcept nogil
    cdef WordCache renewed(self)


cdef inline Key key_of(WordCache cache, const uint8_t* word, size_t size) noexcept nogil:
    """Reads 16 bytes. Every longer word gets one key, which no entry has."""
    size = min(size, <size_t>SHORT_BYTES + 1)
    cdef const Key* mask = &cache.key_masks[size]
    return Key(load64(word) & mask.low, load64(word + 8) & mask.high | <uint64_t>size << 56)


cdef inline Entry* bucket_of(WordCache cache, Key key) noexcept nogil:
    return cache.entries + (fold_multiply(key.low ^ cache.seed, key.high ^ cache.second_seed) & cache.bucket_mask)

# Words and their ids, shared by all threads without a lock on reading: an entry is written once and
# then published, never changed. A full cache takes no more, and the encoder swaps in a renewed one.
# There is no probing, so text built to collide costs no more than text never seen.
cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from ..base.memory cimport Pages
from ..base.native cimport fold_multiply, load64
from ..chain.stage cimport BATCH_ROOM, Span

cdef enum:
    SHORT_BYTES = 15
    SHORT_IDS = 4
    LONG_BYTES = 255
    COUNT_SHIFT = 28
    LAST_ID_MASK = 0xFFFFFF
    PERMANENT = 0x1000000  # From the vocabulary, and carried into a renewed cache.

ctypedef struct Key:  # A short word, with its size in the last byte, XOR the seeds. `high` is never 0.
    uint64_t low, high

ctypedef struct Bucket:  # Two entries, in one cache line.
    Key[2] keys
    uint32_t[2][SHORT_IDS] ids  # An entry's last id also holds the count and PERMANENT.

ctypedef struct KeyShape:  # What makes 16 bytes of text the key of a word of one size.
    Key mask, salt

ctypedef struct Table:
    Bucket* buckets
    uint64_t mask  # Of a bucket's offset in bytes.
    const KeyShape* shapes

ctypedef struct Hits:  # What the entries say of a batch of words.
    uint32_t[BATCH_ROOM * SHORT_IDS] ids
    uint32_t[BATCH_ROOM + 1] ids_before  # For each word, and then the total.
    uint32_t[BATCH_ROOM] missed          # The words that have no entry.
    size_t missed_count

cdef struct Miss:  # A word that has no entry.
    const uint8_t* data
    const uint32_t* ids  # NULL until they are found or made.
    const Miss* duplicate     # The same word, earlier in the batch and not in the cache; or NULL.
    uint64_t hashed
    size_t size, count
    size_t position      # Where its ids are in the run, once they are written.
    bint worth_keeping


@cython.final
cdef class WordCache:
    cdef Pages _bucket_pages, _index_pages, _arena_pages
    cdef Table table
    cdef KeyShape[SHORT_BYTES + 2] _shapes
    cdef uint64_t _seed, _second_seed
    cdef Key[SHORT_BYTES + 2] _hash_masks
    cdef uint32_t* _index  # For other words: part of a hash, above where the record is in the arena.
    cdef uint8_t* _arena
    cdef size_t _arena_used
    cdef uint64_t _writing
    cdef bint full, _vectors
    cdef void find_short(self, const uint8_t* data, const Span* words, size_t count, Hits* hits) noexcept nogil
    cdef size_t find_others(self, Miss* misses, size_t count, Miss** unknown) noexcept nogil
    cdef uint64_t _hash(self, const uint8_t* word, size_t size) noexcept nogil
    cdef void _add_record(self, const Miss* word, const uint32_t* ids) noexcept nogil
    cdef bint add_short(self, Key key, const uint32_t* ids, size_t count, uint32_t flags) noexcept nogil
    cdef void add(self, Miss** words, size_t count, const uint32_t* run_ids) noexcept nogil
    cdef WordCache renewed(self)


cdef inline Miss miss_of(const uint8_t* word, size_t size) noexcept nogil:
    return Miss(word, NULL, NULL, 0, size, 0, 0, True)


cdef inline Key key_of(const Table* table, const uint8_t* word, size_t size) noexcept nogil:
    """Reads 16 bytes. Every longer word gets one key, which no entry has."""
    cdef const KeyShape* shape = &table.shapes[min(size, <size_t>SHORT_BYTES + 1)]
    return Key(load64(word) & shape.mask.low ^ shape.salt.low, load64(word + 8) & shape.mask.high ^ shape.salt.high)


cdef inline Bucket* bucket_of(const Table* table, Key key) noexcept nogil:
    return <Bucket*>(<uint8_t*>table.buckets + (fold_multiply(key.low, key.high) & table.mask))

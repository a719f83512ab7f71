# The ids of words that have been seen before. All threads share one cache, and read it without taking a lock.
#
# Layout
# ------
# A word of up to 15 bytes and 4 ids goes in an entry. Two entries make a bucket, which is one 64-byte cache line:
#
#     A bucket:   [ key 0 | key 1 | ids 0 | ids 1 ]                           Each part has 16 bytes.
#
#                   low           high
#     A key:      [ bytes 0-7   | bytes 8-14, size ]  XOR random seeds        Bytes past the word's end count as 0.
#
#                  31     24      23      22             0
#     ids[3]:     [  count  | PERMANENT |  the fourth id  ]                   The first three ids are plain.
#
# The size is not XORed with anything, so `high` is 0 only in an empty entry.
#
# Any other word of up to 255 bytes, and any whose bucket is full, goes in a record. Records are appended to the arena,
# and an index finds them. A word's hash picks a set of 4 slots there, called ways:
#
#     A record:   [ size | count | ids ... | word ... ]                       It is padded to a multiple of 4 bytes.
#
#                  31                     22 21                          0
#     A slot:     [ top 10 bits of the hash | offset in the arena, over 4 ]   Offset 0 has an empty record.
#
# The index is too large for the CPU's cache, so a small filter has a bit for each hash, which is set if a record has
# that hash. Most new words are then known to be new at once. A reader that sees a bit too late only misses.
#
# A lookup never searches beyond one bucket and one set. So text built to collide costs no more than unseen text.
#
# Memory ordering
# ---------------
# An entry or a record is written once, then published by a single store, and never changed or reused. A reader either
# sees that store and all that came before it, or misses. A miss is always safe: the word is just split again.
#
# Writers take turns. `add` takes the lock `_writing` with an acquire exchange and frees it with a release store, so
# each writer sees all that earlier ones wrote. (A new cache is filled without the lock, before any thread shares it.)
#
#                 The writer, in order                      A reader, in order
#     An entry    1. stores the ids and the count           1. loads key.high, with acquire
#                 2. stores key.low                         2. loads key.low
#                 3. stores key.high, with release          3. loads the ids, and uses them only if both halves match
#
#     A record    1. stores the header, ids and word        1. loads the 4 slots, each with acquire
#                 2. stores the slot, with release          2. loads the record, and compares the whole word
#
# If an acquire load sees the value of a release store, then all that was written before that store is visible after
# that load. So a reader whose `high` matches has the finished entry. A reader that misses may load a half-written
# one, but discards what it loaded; so does one that copies past a record's last id. To make room in a set, the writer
# moves the older slots down, also with release stores. A reader may then see a slot twice or not at all, but each slot
# that it sees leads to a finished record.
#
# On x86, the CPU keeps stores in order with other stores, and loads with other loads. Acquire and release are plain
# moves there, which only stop the compiler from reordering. ARM may reorder both. There they compile to load-acquire
# and store-release instructions (LDAR or LDAPR, and STLR), which forbid exactly the reorderings that would matter.
#
# The AVX2 reader runs only on x86. It loads both keys with one plain 32-byte load, and then has an acquire fence, which
# keeps the compiler from loading the ids earlier. That load need not be atomic as a whole, only in each aligned
# 8 bytes. If it sees the new `high` with the old `low`, which is 0, it misses unless the word's first 8 bytes equal
# the secret 64-bit seed.
#
# ARM uses the portable reader, with its acquire loads, even when NEON is on. A NEON load has no acquire form, and the
# CPU may load the ids before it, so it would need a real barrier (DMB) for every word. Emulation on x86 would not show
# that one was missing.
#
# Races on purpose
# ----------------
# `make threads` runs the cache under ThreadSanitizer, with no suppressions. Three loads can overlap a writer's stores.
# They are too wide to be atomic, and to avoid them would take a branch that the CPU cannot predict:
#
#     The load                               Why it is harmless
#     finish_probe copies an entry's ids     They are counted only if the key matches, and so only once published.
#     The AVX2 reader loads both keys        See the paragraph above.
#     append_ids copies past a record's ids  The surplus lies beyond the run's count, where nothing reads it.
#
# These go through copy_unchecked, which the sanitizer does not see. The ids that a reader keeps then go through
# check_published, so it does report any that were not published in order. It does not understand fences, so in its
# build an acquire load of the matching key stands in for the AVX2 reader's fence.
#
# Renewal
# -------
# The arena only grows. When it is full, a writer sets `_full` with a release store. The next call to
# Encoder.start sees that, builds a new cache with only the PERMANENT entries, and puts it in the WordEncoder, all
# under the GIL. Other threads may still be reading and writing the old cache, which is safe for these reasons:
#
# - Each run holds its own Python reference to the cache, from Encoder.start until its stages have returned.
#   `run.cache` only borrows that. So the old cache is unmapped when the last call that uses it ends, and no sooner.
# - PERMANENT entries were written before the cache was shared, and no later store sets that bit, even for a moment.
#   So `renewed` copies only entries that nobody is writing.
# - A thread finds the new cache only while it holds the GIL, and taking the GIL makes the copied entries visible.
#
# Making a cache draws random seeds, which can release the GIL, so two threads may renew at once. Each gets a sound
# cache, and the later one stays.
#
# A fork copies only the thread that calls it. If another was writing, the child has a lock that nobody will free, and
# perhaps half an entry. So the child marks such a cache as full, and its next call renews it.
cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from ..base.memory cimport Pages
from ..base.native cimport fold_multiply, load64
from ..chain.stage cimport BATCH_ROOM, Span

cdef enum:
    SHORT_BYTES = 15
    SHORT_IDS = 4
    LONG_BYTES = 255
    FILTER_WORDS = 1 << 12
    FILTER_BITS = 32 * FILTER_WORDS
    COUNT_SHIFT = 24
    LAST_ID_MASK = 0x7FFFFF
    PERMANENT = 0x800000  # Marks a word that is a token of the vocabulary. A renewed cache keeps these.

ctypedef struct Key:
    uint64_t low, high

ctypedef struct Bucket:
    Key[2] keys
    uint32_t[2][SHORT_IDS] ids

ctypedef struct KeyShape:  # There is one for each size of word. A key is 16 bytes of text, AND `mask`, XOR `salt`.
    Key mask, salt

ctypedef struct Table:
    Bucket* buckets
    uint64_t mask  # Turns a hash into a bucket's offset in bytes.
    const KeyShape* shapes

# The result of looking a batch of words up in the entries. For three words, of which the second is missed:
#
#     ids           7 8 9        The first word's ids are 7 and 8, and the third's is 9.
#     ids_before    0 2 2 3      How many ids come before each word, and then the total.
#     missed        1            The indexes of the words that have no entry.
ctypedef struct Hits:
    uint32_t[BATCH_ROOM * SHORT_IDS] ids
    uint32_t[BATCH_ROOM + 1] ids_before
    uint32_t[BATCH_ROOM] missed
    size_t missed_count

cdef struct Miss:  # A word that has no entry, though it may have a record.
    const uint8_t* data
    const uint32_t* ids    # NULL until they are found or made.
    const Miss* duplicate  # An earlier miss in this batch for the same word, whose ids can be copied; or NULL.
    uint64_t hashed
    size_t size, count     # Its bytes, and its ids.
    size_t position        # Where its ids are in the run, once they are written.
    bint worth_keeping     # False if its ids depend on whether special tokens are parsed, so must not be cached.


@cython.final
cdef class WordCache:
    cdef object __weakref__
    cdef Pages _bucket_pages, _index_pages, _arena_pages
    cdef Table table
    cdef KeyShape[SHORT_BYTES + 2] _shapes
    cdef uint64_t _seed, _second_seed
    cdef Key[SHORT_BYTES + 2] _hash_masks
    cdef uint32_t* _index
    cdef uint32_t[FILTER_WORDS] _filter
    cdef uint8_t* _arena
    cdef readonly size_t _arena_used
    cdef public uint64_t _writing  # The writers' lock. It also guards `_arena_used`. Python sees both only for tests.
    cdef uint32_t _full
    cdef bint _vectors
    cdef bint is_full(self) noexcept nogil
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
    """Makes a word's key without a branch, by reading 16 bytes and masking off those past its end.

    For "the" in "the cat sat on a", the masks leave low = 0x656874 and high = 0. The salt then XORs in the seeds, and
    puts 3 in the top byte of `high`. All words over SHORT_BYTES get one key, of size 16, which is never stored.
    """
    cdef const KeyShape* shape = &table.shapes[min(size, <size_t>SHORT_BYTES + 1)]
    return Key(load64(word) & shape.mask.low ^ shape.salt.low, load64(word + 8) & shape.mask.high ^ shape.salt.high)


cdef inline Bucket* bucket_of(const Table* table, Key key) noexcept nogil:
    return <Bucket*>(<uint8_t*>table.buckets + (fold_multiply(key.low, key.high) & table.mask))

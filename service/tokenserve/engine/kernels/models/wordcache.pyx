"""The word cache. Read wordcache.pxd first, for its layout and for the memory ordering that readers rely on."""

cimport cython
from libc.stdint cimport uint16_t
from libc.string cimport memcmp, memcpy, memset

from ..base.native cimport (
    THREAD_SANITIZER, check_published, copy_four_masking_last, copy_unchecked, fence_acquire, load_acquire,
    load_acquire32, load_relaxed, load_relaxed32, prefetch, store_relaxed, store_relaxed32, store_release,
    store_release32, try_lock_for,
)
from ..base.vector cimport LOADS_STAY_IN_ORDER, equal_halves, use_vectors, vector_void

from os import register_at_fork, urandom
from weakref import WeakSet

cdef enum:
    INDEX_SLOTS = 1 << 19
    WAYS = 4
    OFFSET_BITS = 22
    ARENA_BYTES = 4 << OFFSET_BITS
    LOCK_TRIES = 20000
    DUPLICATE_SLOTS = 512
    AHEAD = 48  # A word's bucket is prefetched this many words before it is read.
    MIN_ENTRIES = 1 << 17
    MAX_ENTRIES = 1 << 19

ctypedef struct Record:  # A record's header. The ids and then the word follow it in the arena.
    uint16_t size, count

ctypedef struct Probe:
    Key key
    const Bucket* bucket

ctypedef struct Progress:  # How many ids and how many missed words have been written to the Hits.
    size_t ids, missed

ctypedef struct Outcome:  # What it means that certain halves of a bucket's keys match. See finish_probe.
    uint8_t ids_offset, count_mask
    uint16_t missed

cdef Outcome[16] outcomes
cdef object live_caches = WeakSet()


cdef int fill_outcomes() except -1:
    cdef size_t equal
    cdef bint first_matches, second_matches, is_hit
    for equal in range(16):
        first_matches, second_matches = equal & 0b0011 == 0b0011, equal & 0b1100 == 0b1100
        is_hit = first_matches or second_matches
        outcomes[equal] = Outcome(2 * sizeof(Key) + second_matches * SHORT_IDS * 4, 0xFF * is_hit, not is_hit)
    return 0


fill_outcomes()


def retire_locked_caches():
    """Runs in the child of a fork, where the thread that holds a cache's lock no longer exists."""
    cdef WordCache cache
    for cache in live_caches:
        if cache._writing:
            cache._full = True


register_at_fork(after_in_child=retire_locked_caches)


@cython.final
cdef class WordCache:
    def __init__(self, size_t vocabulary_size):
        cdef size_t size, entries = MIN_ENTRIES
        while entries < 4 * vocabulary_size and entries < MAX_ENTRIES:
            entries *= 2
        self._bucket_pages = Pages(entries // 2 * sizeof(Bucket), True)
        self._index_pages = Pages(INDEX_SLOTS * sizeof(uint32_t), True)
        self._arena_pages = Pages(ARENA_BYTES, True)
        self.table.buckets, self.table.mask = <Bucket*>self._bucket_pages.data, (entries // 2 - 1) * sizeof(Bucket)
        self._index, self._arena = <uint32_t*>self._index_pages.data, <uint8_t*>self._arena_pages.data
        self._arena_used = sizeof(Record)
        self._seed, self._second_seed = int.from_bytes(urandom(8)), int.from_bytes(urandom(7))
        self.table.shapes, self._vectors = self._shapes, use_vectors()
        for size in range(SHORT_BYTES + 2):
            mask = (1 << 8 * <object>size) - 1
            self._hash_masks[size] = Key(mask & 0xFFFFFFFFFFFFFFFF, mask >> 64)
            self._shapes[size].mask = self._hash_masks[size if size <= SHORT_BYTES else 0]
            self._shapes[size].salt = Key(self._seed, self._second_seed | <uint64_t>size << 56)
        # The first write to a page is slow. Doing it now keeps that delay out of the first requests.
        self._index[0] = self._arena[0] = 0
        live_caches.add(self)

    cdef bint is_full(self) noexcept nogil:
        return load_acquire32(&self._full)

    cdef void find_short(self, const uint8_t* data, const Span* words, size_t count, Hits* hits) noexcept nogil:
        """Looks a batch of words up in the entries."""
        if LOADS_STAY_IN_ORDER and self._vectors:
            probe_all_avx2(self.table, data, words, count, hits)
        else:
            probe_all(self.table, data, words, count, hits, False)

    cdef size_t find_others(self, Miss* misses, size_t count, Miss** unknown) noexcept nogil:
        """Looks the missed words up in the records. Lists those that must be split in `unknown`, and returns how many.

        A new word that occurs twice is usually listed once, and its second Miss points to the first. The first two
        passes each prefetch what the next one reads.
        """
        cdef uint32_t[BATCH_ROOM] offsets
        cdef uint16_t[DUPLICATE_SLOTS] last_seen  # By hash, the index in `unknown` of the latest such word.
        cdef const Record* record
        cdef const Miss* earlier
        cdef Miss* word
        cdef size_t index, seen, fresh = 0
        cdef uint64_t hashed, is_marked
        for index in range(count):
            word = &misses[index]
            word.hashed = self._hash(word.data, min(word.size, <size_t>LONG_BYTES))
            prefetch(ways_of(self._index, word.hashed))
        for index in range(count):
            hashed = misses[index].hashed
            # A word that is certain to have no record searches the first set, so that nothing waits for its own.
            is_marked = load_relaxed32(&self._filter[filter_bit(hashed) // 32]) >> filter_bit(hashed) % 32 & 1
            offsets[index] = offset_of(self._index, hashed & -is_marked)
            prefetch(self._arena + offsets[index])
            prefetch(self._arena + offsets[index] + 63)
        memset(last_seen, 0xFF, sizeof(last_seen))
        for index in range(count):
            word, record = &misses[index], <Record*>(self._arena + offsets[index])
            if record.size == word.size and memcmp(<uint32_t*>(record + 1) + record.count, word.data, word.size) == 0:
                word.ids, word.count = <uint32_t*>(record + 1), record.count
                continue
            seen, last_seen[word.hashed % DUPLICATE_SLOTS] = last_seen[word.hashed % DUPLICATE_SLOTS], fresh
            if seen < fresh:
                earlier = unknown[seen]
                if earlier.size == word.size and memcmp(earlier.data, word.data, word.size) == 0:
                    word.duplicate, last_seen[word.hashed % DUPLICATE_SLOTS] = earlier, seen
                    continue
            unknown[fresh] = word
            fresh += 1
        return fresh

    cdef inline uint64_t _hash(self, const uint8_t* word, size_t size) noexcept nogil:
        """Hashes 16 bytes at a time: the first 16, any in the middle, and the last 16, which may overlap the others.

        A word of 20 bytes is read as bytes 0-15 and 4-19. One under 16 is read twice, with what follows it masked off.
        So all words of up to 32 bytes take the same path, and no branch is mispredicted.
        """
        cdef const Key* mask = &self._hash_masks[min(size, <size_t>16)]
        cdef size_t at = 16, last = max(size, <size_t>16) - 16
        cdef uint64_t state = fold_multiply(
            load64(word) & mask.low ^ self._seed, load64(word + 8) & mask.high ^ self._second_seed
        ) + size
        while at < last:
            state = fold_multiply(load64(word + at) ^ state, load64(word + at + 8) ^ self._seed)
            at += 16
        return fold_multiply(load64(word + last) & mask.low ^ state, load64(word + last + 8) & mask.high ^ self._seed)

    cdef bint add_short(self, Key key, const uint32_t* ids, size_t count, uint32_t flags) noexcept nogil:
        """Adds an entry, or returns False if the word does not fit. The caller must be the only writer."""
        cdef Bucket* bucket = bucket_of(&self.table, key)
        cdef size_t way = bucket.keys[0].high != 0
        if bucket.keys[way].high or count > SHORT_IDS or key.high >> 56 > SHORT_BYTES:
            return False
        cdef uint32_t fourth = ids[SHORT_IDS - 1] if count == SHORT_IDS else 0
        memcpy(bucket.ids[way], ids, min(count, <size_t>SHORT_IDS - 1) * sizeof(uint32_t))
        # These two are atomic because they are read before they are published: by `renewed`, and by any lookup.
        store_relaxed32(&bucket.ids[way][SHORT_IDS - 1], fourth | count << COUNT_SHIFT | flags)
        store_relaxed(&bucket.keys[way].low, key.low)
        store_release(&bucket.keys[way].high, key.high)  # This publishes the entry, so it must come last.
        return True

    cdef void add(self, Miss** words, size_t count, const uint32_t* run_ids) noexcept nogil:
        """Caches the words. If another thread holds the lock for long, it gives up and caches none."""
        cdef const Miss* word
        cdef const uint32_t* ids
        cdef size_t index
        if not try_lock_for(&self._writing, LOCK_TRIES):
            return
        for index in range(count):
            word = words[index]
            if word.worth_keeping and max(word.size, word.count) <= LONG_BYTES:
                ids = run_ids + word.position
                if not self.add_short(key_of(&self.table, word.data, word.size), ids, word.count, 0):
                    self._add_record(word, ids)
        store_release(&self._writing, 0)

    cdef void _add_record(self, const Miss* word, const uint32_t* ids) noexcept nogil:
        cdef size_t way, needed = sizeof(Record) + word.count * sizeof(uint32_t) + (word.size + 3) // 4 * 4
        cdef Record* record = <Record*>(self._arena + self._arena_used)
        cdef uint32_t* ways = ways_of(self._index, word.hashed)
        cdef uint32_t* marks = &self._filter[filter_bit(word.hashed) // 32]
        if self._arena_used + needed > ARENA_BYTES:
            store_release32(&self._full, True)
            return
        record[0] = Record(word.size, word.count)
        memcpy(record + 1, ids, word.count * sizeof(uint32_t))
        memcpy(<uint32_t*>(record + 1) + word.count, word.data, word.size)
        # Drop the set's oldest slot, and publish the record in the last. This must come after the record is written.
        for way in range(WAYS - 1):
            store_release32(ways + way, ways[way + 1])
        store_release32(ways + WAYS - 1, tag_of(word.hashed) | self._arena_used // 4)
        store_relaxed32(marks, marks[0] | 1U << filter_bit(word.hashed) % 32)
        self._arena_used += needed

    cdef WordCache renewed(self):
        """A new cache of the same size, with only the PERMANENT entries. Other threads may go on using this one."""
        cdef size_t at, way, count = self.table.mask // sizeof(Bucket) + 1
        cdef WordCache fresh = WordCache(count // 2)
        cdef const Bucket* bucket
        # With the same salts, a key stays valid and stays in the same bucket.
        memcpy(fresh._shapes, self._shapes, sizeof(self._shapes))
        for at in range(count):
            bucket = self.table.buckets + at
            for way in range(2):
                if load_relaxed32(&bucket.ids[way][SHORT_IDS - 1]) & PERMANENT:
                    fresh.table.buckets[at].keys[way] = bucket.keys[way]
                    memcpy(fresh.table.buckets[at].ids[way], bucket.ids[way], sizeof(bucket.ids[way]))
        return fresh


cdef vector_void probe_all_avx2(
    Table table, const uint8_t* data, const Span* words, size_t count, Hits* hits
) noexcept nogil:
    probe_all(table, data, words, count, hits, True)


cdef inline void probe_all(
    Table table, const uint8_t* data, const Span* words, size_t count, Hits* hits, bint vectors
) noexcept nogil:
    cdef Probe[BATCH_ROOM] probes
    cdef Progress done = Progress(0, 0)
    cdef size_t index, ahead = min(count, <size_t>AHEAD)
    for index in range(ahead):
        start_probe(&table, data, &words[index], &probes[index])
    # A burst of prefetches would fill an older CPU's queue of misses, so each is followed by other work.
    for index in range(count - ahead):
        start_probe(&table, data, &words[index + AHEAD], &probes[index + AHEAD])
        done = finish_probe(&probes[index], index, hits, done, vectors)
    for index in range(count - ahead, count):
        done = finish_probe(&probes[index], index, hits, done, vectors)
    hits.ids_before[count], hits.missed_count = done.ids, done.missed


cdef inline void start_probe(const Table* table, const uint8_t* data, const Span* word, Probe* probe) noexcept nogil:
    cdef Key key = key_of(table, data + word.start, word.end - word.start)
    probe.key, probe.bucket = key, bucket_of(table, key)
    prefetch(probe.bucket)


cdef inline Progress finish_probe(
    const Probe* probe, size_t index, Hits* hits, Progress done, bint vectors
) noexcept nogil:
    """Reads a word's bucket. The CPU cannot predict a miss, so both outcomes are written, and only one is counted.

    `equal` has a bit for each half of each key that matches, and a table says what follows from that:

        equal     ids_offset    count_mask    missed
        0b0011    32            0xFF          0          Key 0 matches.
        0b1110    48            0xFF          0          Key 1 matches.
        0b1010    32            0             1          Only the high halves match, so no id is counted.
    """
    cdef const Bucket* bucket = probe.bucket
    cdef size_t equal
    if vectors and THREAD_SANITIZER:
        equal = equal_halves_for_sanitizer(bucket.keys, &probe.key)
    elif vectors:
        equal = equal_halves(bucket.keys, &probe.key)
        fence_acquire()
    else:
        equal = equal_halves_of(bucket.keys, probe.key)
    cdef const Outcome* outcome = &outcomes[equal]
    cdef const uint8_t* ids = <uint8_t*>bucket + outcome.ids_offset
    cdef uint8_t count
    copy_unchecked(&count, ids + sizeof(bucket.ids[0]) - 1, 1)
    check_published(<uint32_t*>ids, 0 if outcome.missed else SHORT_IDS)
    cdef Progress after = Progress(done.ids + (count & outcome.count_mask), done.missed + outcome.missed)
    copy_four_masking_last(hits.ids + done.ids, ids, LAST_ID_MASK)
    hits.ids_before[index], hits.missed[done.missed] = done.ids, index
    return after


cdef inline size_t equal_halves_of(const Key* keys, Key key) noexcept nogil:
    """The portable form of equal_halves in vector.h. The high halves publish an entry, so they are loaded first."""
    cdef size_t highs = (load_acquire(&keys[0].high) == key.high) << 1 | (load_acquire(&keys[1].high) == key.high) << 3
    return highs | (load_relaxed(&keys[0].low) == key.low) | (load_relaxed(&keys[1].low) == key.low) << 2


cdef inline size_t equal_halves_for_sanitizer(const Key* keys, const Key* key) noexcept nogil:
    """The AVX2 reader's load and fence, in terms that ThreadSanitizer can follow. See wordcache.pxd."""
    cdef Key[2] loaded
    copy_unchecked(loaded, keys, sizeof(loaded))
    cdef size_t way, equal = equal_halves(loaded, key)
    for way in range(2):
        if equal >> 2 * way & 0b11 == 0b11:
            load_acquire(&keys[way].high)
    return equal


cdef inline uint32_t* ways_of(uint32_t* index, uint64_t hashed) noexcept nogil:
    """The slots that a word may be in, oldest first."""
    return index + (hashed >> 16) % (INDEX_SLOTS // WAYS) * WAYS


cdef inline size_t filter_bit(uint64_t hashed) noexcept nogil:
    return (hashed >> 34) % FILTER_BITS


cdef inline uint32_t tag_of(uint64_t hashed) noexcept nogil:
    """The top 10 bits of a hash, in the place that they have in a slot."""
    return hashed >> (32 + OFFSET_BITS) << OFFSET_BITS


cdef inline uint32_t offset_of(uint32_t* index, uint64_t hashed) noexcept nogil:
    """The offset of the newest record with this hash's tag. If there is none it is 0, where the empty record is.

    XORing a slot with the tag leaves just the offset if the tags are equal. Other slots are masked to 0, and the
    greatest offset is the newest. With slots as (tag, offset over 4), and looking for the tag 5:

        slots       (5, 10)    (3, 20)    (5, 30)    (9, 40)
        untagged    (0, 10)    (6, 20)    (0, 30)    (12, 40)
        masked      10         0          30         0            The result is 4 * 30.
    """
    cdef const uint32_t* ways = ways_of(index, hashed)
    cdef uint32_t untagged, same_tag, offset = 0
    cdef size_t way
    for way in range(WAYS):
        untagged = load_acquire32(ways + way) ^ tag_of(hashed)
        same_tag = untagged >> OFFSET_BITS == 0
        offset = max(offset, untagged & -same_tag)
    return 4 * offset

# Merges short words side by side. One word's merges each wait for a table lookup that misses the CPU's
# caches; a round makes one merge in every word, so that the waits overlap and few branches are guessed.
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from ...base.native cimport least_of_sixteen, prefetch
from ...tables.ids cimport ABSENT
from ...tables.pairs cimport Pairs, pair_bucket, pair_key, pair_value, value_from

cdef enum:
    GROUP_WORDS = 64
    SHORT_WORD_SYMBOLS = 240  # The most in one word: a position is a byte.
    GROUP_SYMBOLS = 2048
    STRIDE = 16         # Candidates are compared this many at a time.
    POSITION_BITS = 8
    POSITION_MASK = 0xFF
    NO_PAIR = ABSENT << POSITION_BITS
    DENSE = 272         # Pairs of lower ids, which bytes usually have, are also in a square table.

ctypedef struct Ranks:  # A view of a Merges.
    Pairs pairs, tied
    const uint32_t* dense       # Each is a rank XOR ABSENT, so that zero is none.
    const uint32_t* id_of_rank  # ABSENT where several tokens share the rank; `tied` then has the id.
    bint in_order               # Whether every id is its rank plus `first_id`, which spares reading that table.
    uint32_t first_id

ctypedef struct ShortWord:
    uint32_t first, count  # Where its symbols are in the arrays of WordGroup.
    uint32_t best

ctypedef struct Lookup:  # A candidate whose slot is on its way from memory.
    uint64_t key
    uint32_t bucket
    uint32_t target  # An index into `candidates`, above the position in the word.

ctypedef struct WordGroup:
    size_t count, used
    ShortWord[GROUP_WORDS] words
    uint32_t[GROUP_SYMBOLS] ids
    uint32_t[GROUP_SYMBOLS] candidates  # A rank above a position, so the least is the leftmost of the best.
    uint8_t[GROUP_SYMBOLS] previous, following
    Lookup[GROUP_SYMBOLS] lookups


cdef inline uint32_t joined_id(const Ranks* ranks, uint32_t rank, uint32_t left, uint32_t right) noexcept nogil:
    if ranks.in_order:
        return rank + ranks.first_id
    cdef uint32_t id = ranks.id_of_rank[rank]
    return id if id != ABSENT else pair_value(&ranks.tied, left, right)


cdef inline void clear_group(WordGroup* group) noexcept nogil:
    group.count = group.used = 0


cdef inline bint has_room(const WordGroup* group) noexcept nogil:
    return group.count < GROUP_WORDS and group.used + SHORT_WORD_SYMBOLS + STRIDE <= GROUP_SYMBOLS


cdef inline uint32_t* next_symbols(WordGroup* group) noexcept nogil:
    """Where to write the next word's symbols, before add_word."""
    return group.ids + group.used


cdef inline void add_word(WordGroup* group, size_t count) noexcept nogil:
    group.words[group.count] = ShortWord(group.used, count, 0)
    group.count += 1
    group.used += (count + STRIDE) & -STRIDE


cdef inline size_t read_tokens(const WordGroup* group, size_t index, uint32_t* ids, uint32_t* firsts) noexcept nogil:
    """Writes a merged word's tokens, and each one's first symbol unless `firsts` is NULL. Returns how many."""
    cdef ShortWord word = group.words[index]
    cdef size_t at = 0, made = 0
    while at < word.count:
        ids[made] = group.ids[word.first + at]
        if firsts != NULL:
            firsts[made] = at
        made, at = made + 1, group.following[word.first + at]
    return made


cdef inline void merge_group(WordGroup* group, Ranks ranks) noexcept nogil:
    cdef ShortWord[GROUP_WORDS] active
    cdef Lookup* end = group.lookups
    cdef size_t index, count = group.count
    for index in range(count):
        active[index] = group.words[index]
        end = start_word(group, &ranks, active[index], end)
    while count:
        answer_lookups(group, &ranks, end)
        count = keep_unfinished(group, &ranks, active, count)
        end = group.lookups
        for index in range(count):
            end = merge_best(group, &ranks, active[index], end)


cdef inline Lookup* start_word(WordGroup* group, const Ranks* ranks, ShortWord word, Lookup* end) noexcept nogil:
    cdef const uint32_t* ids = group.ids + word.first
    cdef uint32_t* candidates = group.candidates + word.first
    cdef size_t offset, at = 0
    while at <= word.count:
        for offset in range(STRIDE):
            candidates[at + offset] = NO_PAIR
        count_up(group.previous + word.first + at, at - 1)
        count_up(group.following + word.first + at, at + 1)
        at += STRIDE
    for at in range(1, word.count):
        if max(ids[at - 1], ids[at]) < DENSE:
            candidates[at - 1] = (ranks.dense[ids[at - 1] * DENSE + ids[at]] ^ ABSENT) << POSITION_BITS | at - 1
        else:
            end = queue_lookup(ranks, end, pair_key(ids[at - 1], ids[at]), word.first, at - 1, True)
    return end


cdef inline void count_up(uint8_t* positions, uint8_t first) noexcept nogil:
    cdef uint8_t offset
    cdef const uint8_t* offsets = b"\x00\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0e\x0f"
    for offset in range(STRIDE):
        positions[offset] = first + offsets[offset]


cdef inline Lookup* queue_lookup(
    const Ranks* ranks, Lookup* end, uint64_t key, size_t first, size_t at, size_t wanted
) noexcept nogil:
    cdef uint32_t bucket = pair_bucket(&ranks.pairs, key) & -wanted
    prefetch(ranks.pairs.slots + bucket)
    end[0] = Lookup(key, bucket, (first + at) << POSITION_BITS | at)
    return end + wanted


cdef inline void answer_lookups(WordGroup* group, const Ranks* ranks, const Lookup* end) noexcept nogil:
    cdef const Lookup* lookup = group.lookups
    while lookup < end:
        group.candidates[lookup.target >> POSITION_BITS] = (
            value_from(&ranks.pairs, lookup.key, lookup.bucket) << POSITION_BITS | lookup.target & POSITION_MASK
        )
        lookup += 1


cdef inline size_t keep_unfinished(
    const WordGroup* group, const Ranks* ranks, ShortWord* active, size_t count
) noexcept nogil:
    """Finds each word's best candidate, and drops the words that have none."""
    cdef size_t index, at, going, kept = 0
    cdef uint32_t best
    cdef const uint32_t* candidates
    cdef ShortWord word
    for index in range(count):
        word = active[index]
        candidates = group.candidates + word.first
        best, at = least_of_sixteen(candidates), STRIDE
        while at + 1 < word.count:
            best, at = min(best, least_of_sixteen(candidates + at)), at + STRIDE
        going = best < NO_PAIR
        if not ranks.in_order:
            prefetch(ranks.id_of_rank + (best >> POSITION_BITS & -going))
        active[kept] = ShortWord(word.first, word.count, best)
        kept += going
    return kept


cdef inline Lookup* merge_best(WordGroup* group, const Ranks* ranks, ShortWord word, Lookup* end) noexcept nogil:
    cdef uint32_t* ids = group.ids + word.first
    cdef uint8_t* previous = group.previous + word.first
    cdef uint8_t* following = group.following + word.first
    cdef size_t at = word.best & POSITION_MASK, right = following[at], after = following[right]
    cdef size_t has_before = at > 0, before = previous[at] & -has_before
    cdef uint32_t id = joined_id(ranks, word.best >> POSITION_BITS, ids[at], ids[right])
    ids[at], following[at], previous[after] = id, after, at
    group.candidates[word.first + at] = group.candidates[word.first + right] = NO_PAIR
    end = queue_lookup(ranks, end, pair_key(id, ids[after]), word.first, at, after < word.count)
    return queue_lookup(ranks, end, pair_key(ids[before], id), word.first, before, has_before)

# Merges a group of short words side by side. Each merge needs a table lookup that usually misses the CPU's caches, and
# within one word each must wait for the last. So a round makes one merge in every word, and those waits overlap.
#
# A word is a linked list within the group's arrays. Each symbol has a candidate, for merging it with the next:
#
#      29               8 7          0
#     [       rank       |  position  ]     The least candidate has the best rank, and is the leftmost that has it.
#
# Here is "abc", where "ab" has the rank 9, "bc" has 4, and "abc" has 6. A dash is a rank of ABSENT.
#
#                   at first                    after one round
#     ids           a       b       c           a       bc      (c)
#     following     1       2       3           1       3       (3)
#     candidates    (9, 0)  (4, 1)  -           (6, 0)  -       -
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from ...base.native cimport least_of_sixteen, prefetch
from ...tables.ids cimport ABSENT
from ...tables.pairs cimport Pairs, pair_bucket, pair_key, pair_value, value_from

cdef enum:
    GROUP_WORDS = 64
    SHORT_WORD_SYMBOLS = 240  # A word can have no more, because a position must fit in a byte.
    GROUP_SYMBOLS = 2048
    STRIDE = 16               # Candidates are compared this many at a time.
    POSITION_BITS = 8
    POSITION_MASK = 0xFF
    NO_PAIR = ABSENT << POSITION_BITS
    DENSE = 272               # Bytes usually have ids below this. Pairs of such ids are also kept in a square table.

ctypedef struct Ranks:  # The tables of a Merges, as plain C. The Merges owns their memory.
    Pairs pairs                 # The rank of each pair.
    Pairs tied                  # The id that a pair makes, if several tokens share its rank.
    const uint32_t* dense       # At left * DENSE + right, the rank XOR ABSENT. Zeroed memory then reads as ABSENT.
    const uint32_t* id_of_rank  # The id that each rank makes, or ABSENT if it must be looked up in `tied`.
    bint in_order               # Whether every such id is its rank plus `first_id`, so that no table need be read.
    uint32_t first_id

ctypedef struct ShortWord:
    uint32_t first, count  # Where its symbols start in the group's arrays, and how many it had before merging.
    uint32_t best          # Its least candidate.

# A pair whose bucket has been prefetched, but not yet read. `target` says which candidate gets the rank:
#
#      31                        8 7                      0
#     [ index in group.candidates |  position in the word  ]
ctypedef struct Lookup:
    uint64_t key
    uint32_t bucket
    uint32_t target

ctypedef struct WordGroup:
    size_t count, used
    ShortWord[GROUP_WORDS] words
    uint32_t[GROUP_SYMBOLS] ids
    uint32_t[GROUP_SYMBOLS] candidates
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
    """Where the caller should write the next word's symbols, before it calls add_word."""
    return group.ids + group.used


cdef inline void add_word(WordGroup* group, size_t count) noexcept nogil:
    """A word takes whole strides, with at least one spare place: 15 symbols take 16 places, and 16 take 32."""
    group.words[group.count] = ShortWord(group.used, count, 0)
    group.count += 1
    group.used += (count + STRIDE) & -STRIDE


cdef inline size_t read_tokens(const WordGroup* group, size_t index, uint32_t* ids, uint32_t* firsts) noexcept nogil:
    """Writes a merged word's ids, and returns how many. Unless it is NULL, `firsts` gets where each token starts."""
    cdef ShortWord word = group.words[index]
    cdef size_t at = 0, made = 0
    while at < word.count:
        ids[made] = group.ids[word.first + at]
        if firsts != NULL:
            firsts[made] = at
        made, at = made + 1, group.following[word.first + at]
    return made


cdef inline void merge_group(WordGroup* group, Ranks ranks) noexcept nogil:
    """Merges until no word has a pair left. The lookups that one round queues, up to `end`, are read in the next."""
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
    """Links a word's symbols, and finds or queues the rank of each pair. Returns the queue's new end."""
    cdef uint32_t rank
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
            rank = ranks.dense[ids[at - 1] * DENSE + ids[at]] ^ ABSENT
            candidates[at - 1] = rank << POSITION_BITS | at - 1
        else:
            end = queue_lookup(ranks, end, pair_key(ids[at - 1], ids[at]), word.first, at - 1, True)
    return end


cdef inline void count_up(uint8_t* positions, uint8_t first) noexcept nogil:
    """Writes first, first + 1... for one stride. Adding from a table lets the compiler use one vector addition."""
    cdef uint8_t offset
    cdef const uint8_t* offsets = b"\x00\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0e\x0f"
    for offset in range(STRIDE):
        positions[offset] = first + offsets[offset]


cdef inline Lookup* queue_lookup(
    const Ranks* ranks, Lookup* end, uint64_t key, size_t first, size_t at, size_t wanted
) noexcept nogil:
    """Prefetches a pair's bucket and queues its lookup, if `wanted` is 1. Returns the queue's new end.

    It does not branch. If `wanted` is 0, the mask makes it prefetch bucket 0, which is likely to be cached already, and
    `end` does not move, so the next lookup overwrites this one.
    """
    cdef uint32_t bucket = pair_bucket(&ranks.pairs, key) & -wanted
    prefetch(ranks.pairs.slots + bucket)
    end[0] = Lookup(key, bucket, (first + at) << POSITION_BITS | at)
    return end + wanted


cdef inline void answer_lookups(WordGroup* group, const Ranks* ranks, const Lookup* end) noexcept nogil:
    cdef const Lookup* lookup = group.lookups
    cdef uint32_t rank, position
    while lookup < end:
        rank, position = value_from(&ranks.pairs, lookup.key, lookup.bucket), lookup.target & POSITION_MASK
        group.candidates[lookup.target >> POSITION_BITS] = rank << POSITION_BITS | position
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
            # A finished word has no rank, so the mask makes it prefetch entry 0.
            prefetch(ranks.id_of_rank + (best >> POSITION_BITS & -going))
        active[kept] = ShortWord(word.first, word.count, best)
        kept += going
    return kept


cdef inline Lookup* merge_best(WordGroup* group, const Ranks* ranks, ShortWord word, Lookup* end) noexcept nogil:
    """Makes a word's best merge, and queues lookups for the new token's two pairs. Returns the queue's new end.

        before    at    right    after      becomes      before    at    after

    The first symbol has nothing before it. Its `previous` is 255, which the mask turns into a safe 0.
    """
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

# Merges a group of short words side by side. Each merge needs a table lookup that usually misses the CPU's caches, and
# within one word each must wait for the last. So a round makes one merge in every word, and those waits overlap.
#
# The words lie end to end in the group's arrays, with an EDGE on both sides of each, and their symbols are a linked
# list. Each symbol has a candidate, for merging it with the next:
#
#      31              10 9          0
#     [       rank       |  position  ]     The least candidate has the best rank, and is the leftmost that has it.
#
# Here is "abc", where "ab" has the rank 9, "bc" has 4, and "abc" has 6. A dash is NO_PAIR.
#
#                   at first                                  after one round
#     position      0     1       2       3     4             0     1       2     3     4
#     ids           EDGE  a       b       c     EDGE          EDGE  a       bc    GONE  EDGE
#     following     1     2       3       4     5             1     2       4     (4)   5
#     candidates    -     (9, 1)  (4, 2)  -     -             -     (6, 1)  -     -     -
from libc.stdint cimport uint16_t, uint32_t, uint64_t

from ...base.native cimport least_of_first, prefetch
from ...tables.ids cimport ABSENT, ID_MASK
from ...tables.pairs cimport Pairs, pair_bucket, pair_key, pair_value, value_from

cdef enum:
    GROUP_WORDS = 128
    SHORT_WORD_SYMBOLS = 240  # Each round searches a whole word for its best pair, so a longer one is merged otherwise.
    POSITION_BITS = 10
    POSITION_MASK = (1 << POSITION_BITS) - 1
    GROUP_SYMBOLS = 1 << POSITION_BITS
    STRIDE = 16               # Candidates are compared this many at a time.
    EDGE = ID_MASK            # No token has this id.
    GONE = EDGE + 1           # The symbol has been merged into the one before it.

cdef extern from *:
    const uint32_t NO_PAIR "0xFFFFFC00u"  # This is ABSENT << POSITION_BITS, which is too large for an enum.

ctypedef struct Ranks:  # The tables of a Merges, as plain C. The Merges owns their memory.
    Pairs pairs                 # The rank of each pair.
    Pairs tied                  # The id that a pair makes, if several tokens share its rank.
    const uint32_t* id_of_rank  # The id that each rank makes, or ABSENT if it must be looked up in `tied`.
    bint in_order               # Whether every such id is its rank plus `first_id`, so that no table need be read.
    uint32_t first_id

ctypedef struct ShortWord:
    uint32_t first, count  # Where its symbols start in the group's arrays, and how many it had before merging.
    uint32_t best          # Its least candidate.

ctypedef struct Lookup:  # A pair whose bucket has been prefetched, but not yet read.
    uint64_t key
    uint32_t bucket
    uint32_t position  # That of the pair's left symbol.

ctypedef struct WordGroup:
    size_t count
    uint32_t[GROUP_WORDS + 1] starts  # Where each word starts, and then where the next one would.
    uint32_t[GROUP_SYMBOLS + STRIDE] ids, candidates
    uint16_t[GROUP_SYMBOLS + STRIDE] previous, following
    Lookup[GROUP_SYMBOLS] lookups  # At first one for each pair, and in a round two for each unfinished word.


cdef inline uint32_t joined_id(const Ranks* ranks, uint32_t rank, uint32_t left, uint32_t right) noexcept nogil:
    if ranks.in_order:
        return rank + ranks.first_id
    cdef uint32_t id = ranks.id_of_rank[rank]
    return id if id != ABSENT else pair_value(&ranks.tied, left, right)


cdef inline void clear_group(WordGroup* group) noexcept nogil:
    group.count, group.ids[0], group.starts[0] = 0, EDGE, 1


cdef inline uint32_t* next_symbols(WordGroup* group) noexcept nogil:
    """Where to write the next word's symbols, before calling add_word. With its EDGE, it must end by GROUP_SYMBOLS."""
    return group.ids + group.starts[group.count]


cdef inline void add_word(WordGroup* group, size_t count) noexcept nogil:
    next_symbols(group)[count] = EDGE
    group.starts[group.count + 1] = group.starts[group.count] + count + 1
    group.count += 1


cdef inline size_t size_of_word(const WordGroup* group, size_t index) noexcept nogil:
    return group.starts[index + 1] - group.starts[index] - 1


cdef inline void close_gaps(WordGroup* group) noexcept nogil:
    """Removes the symbols that are GONE. It does not branch: each store is made, and a later one may overwrite it."""
    cdef size_t at, kept = 1, words = 1
    cdef uint32_t id
    for at in range(1, group.starts[group.count]):
        id = group.ids[kept] = group.ids[at]
        kept += id != GONE
        group.starts[words] = kept
        words += id == EDGE


cdef inline void merge_group(WordGroup* group, Ranks ranks) noexcept nogil:
    """Merges until no word has a pair left. The lookups that one round starts are finished in the next."""
    cdef ShortWord[GROUP_WORDS] active
    cdef Lookup* lookups = group.lookups
    cdef size_t index, kept = 0, count = group.count
    cdef ShortWord word
    link_symbols(group)
    find_candidates(group, &ranks)
    for index in range(count):
        word = ShortWord(group.starts[index], size_of_word(group, index), 0)
        word.best = least_candidate(group, word)
        kept += keep_if_unfinished(&ranks, word, active + kept)
    while kept:
        count, kept = kept, 0
        for index in range(count):
            merge_best(group, &ranks, active[index].best, lookups + 2 * index)
        for index in range(count):
            word = active[index]
            # A wide load must wait for narrow stores to the same place, so the old candidates are searched first.
            word.best = least_candidate(group, word)
            word.best = min(word.best, finish_lookup(group, &ranks, lookups + 2 * index))
            word.best = min(word.best, finish_lookup(group, &ranks, lookups + 2 * index + 1))
            kept += keep_if_unfinished(&ranks, word, active + kept)


cdef inline void link_symbols(WordGroup* group) noexcept nogil:
    cdef uint16_t position
    for position in range((group.starts[group.count] + STRIDE - 1) & -STRIDE):
        group.previous[position], group.following[position] = position - 1, position + 1


cdef inline void find_candidates(WordGroup* group, const Ranks* ranks) noexcept nogil:
    """Looks up every pair of neighbours. One with an EDGE has its lookup overwritten by the next."""
    cdef Lookup* end = group.lookups
    cdef const Lookup* lookup = group.lookups
    cdef size_t at, is_in_word
    for at in range(1, group.starts[group.count] - 1):
        is_in_word = max(group.ids[at], group.ids[at + 1]) != EDGE
        group.candidates[at] = NO_PAIR
        start_lookup(ranks, end, group.ids[at], group.ids[at + 1], at, is_in_word)
        end += is_in_word
    while lookup < end:
        finish_lookup(group, ranks, lookup)
        lookup += 1


cdef inline void start_lookup(
    const Ranks* ranks, Lookup* lookup, uint32_t left, uint32_t right, size_t at, size_t is_in_word
) noexcept nogil:
    """Prefetches a pair's bucket. A pair with an EDGE is in no bucket, so it gets bucket 0, which is likely cached."""
    cdef uint64_t key = pair_key(left, right), bucket = pair_bucket(&ranks.pairs, key) & -is_in_word
    prefetch(ranks.pairs.slots + bucket)
    lookup[0] = Lookup(key, bucket, at)


cdef inline uint32_t finish_lookup(WordGroup* group, const Ranks* ranks, const Lookup* lookup) noexcept nogil:
    """Stores the pair's candidate, and returns it."""
    cdef uint32_t at = lookup.position
    cdef uint32_t candidate = value_from(&ranks.pairs, lookup.key, lookup.bucket) << POSITION_BITS | at
    group.candidates[at] = candidate
    return candidate


cdef inline uint32_t least_candidate(const WordGroup* group, ShortWord word) noexcept nogil:
    cdef const uint32_t* candidates = group.candidates + word.first
    cdef uint32_t least = least_of_first(candidates, word.count)
    cdef size_t at = STRIDE
    while at + 1 < word.count:
        least, at = min(least, least_of_first(candidates + at, word.count - at)), at + STRIDE
    return least


cdef inline size_t keep_if_unfinished(const Ranks* ranks, ShortWord word, ShortWord* place) noexcept nogil:
    """Stores the word, and returns 1 if it has a pair left. Otherwise the next word overwrites it."""
    cdef size_t going = word.best < NO_PAIR
    if not ranks.in_order:
        # A finished word has no rank, so the mask makes it prefetch entry 0.
        prefetch(ranks.id_of_rank + (word.best >> POSITION_BITS & -going))
    place[0] = word
    return going


cdef inline void merge_best(WordGroup* group, const Ranks* ranks, uint32_t best, Lookup* lookups) noexcept nogil:
    """Makes a word's best merge, and starts the lookups of the new token's two pairs.

        before    at    right    after      becomes      before    at    after
    """
    cdef size_t at = best & POSITION_MASK, before = group.previous[at]
    cdef size_t right = group.following[at], after = group.following[right]
    cdef uint32_t id = joined_id(ranks, best >> POSITION_BITS, group.ids[at], group.ids[right])
    group.ids[at], group.ids[right], group.following[at], group.previous[after] = id, GONE, after, at
    group.candidates[before] = group.candidates[at] = group.candidates[right] = NO_PAIR
    start_lookup(ranks, lookups, id, group.ids[after], at, group.ids[after] != EDGE)
    start_lookup(ranks, lookups + 1, group.ids[before], id, before, group.ids[before] != EDGE)

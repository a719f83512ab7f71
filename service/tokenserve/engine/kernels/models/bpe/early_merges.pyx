"""Merges by the best ranks of a byte-level vocabulary. early_merges.pxd says why.

It works as short_words.pxd describes, but each word has arrays of its own, and a candidate has only 16 bits:

     15          4 3        0
    [    rank     | position ]
"""

cimport cython
from libc.stdint cimport uint8_t, uint16_t, uint64_t
from libc.string cimport memset

from ...base.native cimport least_of_sixteen, load16
from ...base.vector cimport use_vectors, vector_void
from ...tables.ids cimport ABSENT
from ...tables.pairs cimport Pairs, left_of, pair_value, right_of, value_of
from .merges cimport Merges
from .short_words cimport EDGE, GROUP_WORDS, add_word, next_symbols

cdef enum:
    POSITION_BITS = 4
    POSITIONS = 1 << POSITION_BITS
    EARLY_RANKS = (1 << 12) - 1
    NO_PAIR = EARLY_RANKS << POSITION_BITS
    BYTE_PAIRS = 1 << 16

ctypedef struct Word:  # Position 0 is an EDGE, and so is the one after the last byte.
    uint16_t[POSITIONS] candidates
    uint8_t[POSITIONS] following
    uint8_t[POSITIONS + 1] previous
    uint16_t best  # The least candidate.
    uint32_t[POSITIONS + 1] ids


@cython.final
cdef class EarlyMerges:
    def __init__(self):
        self._vectors = use_vectors()

    @staticmethod
    def of(Merges merges not None, symbols):
        """`symbols` lists the id of each byte."""
        cdef EarlyMerges early = EarlyMerges()
        cdef uint32_t[256] symbol_of = symbols
        cdef size_t at, limit = 0
        cdef uint64_t slot
        cdef uint32_t rank
        # A rank that several tokens share does not say which one a pair makes, so the early ranks end before it.
        while limit < min(len(merges._id_of_rank), EARLY_RANKS) and merges.view.id_of_rank[limit] != ABSENT:
            limit += 1
        early._pairs, early._byte_pairs = PairTable(limit), Pages(BYTE_PAIRS * sizeof(uint16_t))
        for at in range(merges.view.pairs.mask + 1):
            slot = merges.view.pairs.slots[at]
            if value_of(slot) < limit:
                early._pairs.put(left_of(slot), right_of(slot), value_of(slot))
        for at in range(BYTE_PAIRS):
            rank = pair_value(&early._pairs.pairs, symbol_of[at & 0xFF], symbol_of[at >> 8])
            if rank != ABSENT:
                (<uint16_t*>early._byte_pairs.data)[at] = ~(rank << POSITION_BITS)
        return early

    def __reduce__(self):
        return EarlyMerges, (), (self._pairs, self._byte_pairs)

    def __setstate__(self, state):
        self._pairs, self._byte_pairs = state

    cdef void add_words(
        self, WordGroup* group, Miss** words, size_t count, const uint32_t* symbol_of, const uint32_t* id_of_rank
    ) noexcept nogil:
        cdef Word[GROUP_WORDS] merging
        cdef size_t index
        for index in range(count):
            start_word(&merging[index], words[index], symbol_of, <uint16_t*>self._byte_pairs.data)
        if self._vectors:
            merge_words_vectorized(merging, count, &self._pairs.pairs, id_of_rank)
        else:
            merge_words(merging, count, self._pairs.pairs, id_of_rank)
        for index in range(count):
            add_word(group, read_symbols(&merging[index], next_symbols(group)))


cdef inline void start_word(
    Word* word, const Miss* text, const uint32_t* symbol_of, const uint16_t* byte_pairs
) noexcept nogil:
    """It reads one byte past the text, for a pair that it then takes out again."""
    cdef const uint8_t* data = text.data
    cdef size_t at, size = text.size
    cdef uint16_t two_bytes
    memset(word.candidates, 0xFF, sizeof(word.candidates))
    for at in range(POSITIONS):
        word.previous[at], word.following[at] = at - 1, at + 1
    for at in range(1, size + 1):
        two_bytes = load16(data + at - 1)
        word.ids[at], word.candidates[at] = symbol_of[two_bytes & 0xFF], ~byte_pairs[two_bytes] | at
    word.ids[0] = word.ids[size + 1] = EDGE
    word.candidates[size] = NO_PAIR


cdef vector_void merge_words_vectorized(
    Word* words, size_t count, const Pairs* pairs, const uint32_t* id_of_rank
) noexcept nogil:
    merge_words(words, count, pairs[0], id_of_rank)


cdef inline void merge_words(Word* words, size_t count, Pairs pairs, const uint32_t* id_of_rank) noexcept nogil:
    """The words take turns to make a merge, so that the CPU can work on several at once."""
    cdef Word* active[GROUP_WORDS]
    cdef size_t index, kept = 0
    for index in range(count):
        active[kept], words[index].best = words + index, least_of_sixteen(words[index].candidates)
        kept += words[index].best < NO_PAIR
    while kept:
        count, kept = kept, 0
        for index in range(count):
            active[kept] = active[index]
            kept += merge_best(active[index], &pairs, id_of_rank) < NO_PAIR


cdef inline uint16_t merge_best(Word* word, const Pairs* pairs, const uint32_t* id_of_rank) noexcept nogil:
    """Returns the next best candidate. The search of the old ones does not have to wait for the two new ones."""
    cdef size_t at = word.best % POSITIONS, before = word.previous[at]
    cdef size_t right = word.following[at], after = word.following[right]
    cdef uint32_t id = id_of_rank[word.best >> POSITION_BITS]
    word.ids[at], word.following[at], word.previous[after] = id, after, at
    word.candidates[before] = word.candidates[at] = word.candidates[right] = NO_PAIR
    cdef uint16_t best_old = least_of_sixteen(word.candidates)
    # ABSENT ends in twelve ones, so that it becomes NO_PAIR.
    cdef uint16_t with_before = pair_value(pairs, word.ids[before], id) << POSITION_BITS | before
    cdef uint16_t with_after = pair_value(pairs, id, word.ids[after]) << POSITION_BITS | at
    word.candidates[before], word.candidates[at] = with_before, with_after
    word.best = min(best_old, with_before, with_after)
    return word.best


cdef inline size_t read_symbols(const Word* word, uint32_t* ids) noexcept nogil:
    cdef size_t at = 1, count = 0
    while word.ids[at] != EDGE:
        ids[count] = word.ids[at]
        at, count = word.following[at], count + 1
    return count

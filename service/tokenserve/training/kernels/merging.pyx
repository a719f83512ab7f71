"""Keeps every adjacent pair's count and score while pairs are merged. A merge costs only its own occurrences.

The words are an array of cells, one for each original symbol, and merging moves nothing. A token's id is in its first
cell. If it has several cells, its last holds the id too, with the INSIDE bit set:

               31     30        0
    A cell: [ INSIDE |    id     ]

    at first             a      b       c       d
    after a + b = X      X      X*      c       d        * marks INSIDE.
    after X + c = Y      Y      X*      Y*      d        Cells in the middle may be stale, but they are INSIDE.

So the token on the left is named in the cell just before, and the one on the right starts one token's length further
on. No links are needed.
"""

cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, qsort, realloc

from tokenserve.engine.kernel_api cimport Buffer, Pages, release, reserve

from .counting cimport SEPARATOR, Spelled, x_log_x

cdef enum Score:
    COUNT
    RATIO
    LIKELIHOOD

SCORES = ("count", "ratio", "likelihood")

cdef uint32_t INSIDE = 0x80000000u

ctypedef struct Numbers:  # A list that grows. There is one for each pair, so it is leaner than a Buffer.
    uint32_t* data
    uint32_t size, room

ctypedef struct Pair:
    uint32_t left, right
    int64_t count
    Numbers positions      # Where the pair has occurred. Merges make some stale, so merge_at checks each.
    uint32_t place         # Its index in the heap, or 0 if it is not there.
    unsigned char touched  # Its count has changed since it was last ranked.
    unsigned char listed   # It is in the `pairs` of both its symbols.
    unsigned char banned   # It must never be merged.

ctypedef struct Ranked:
    double score
    uint32_t pair

ctypedef struct Symbol:
    int64_t count
    uint32_t length
    Numbers pairs  # The pairs whose scores depend on this symbol's count. Some may have left the heap.


cdef inline int append(Numbers* numbers, uint32_t value) except -1:
    cdef uint32_t* data
    if numbers.size == numbers.room:
        data = <uint32_t*>realloc(numbers.data, (numbers.room + numbers.room // 2 + 6) * sizeof(uint32_t))
        if data == NULL:
            raise MemoryError
        numbers.data, numbers.room = data, numbers.room + numbers.room // 2 + 6
    numbers.data[numbers.size] = value
    numbers.size += 1
    return 0


cdef inline void clear(Numbers* numbers) noexcept:
    free(numbers.data)
    numbers[0] = Numbers(NULL, 0, 0)


cdef int ascending(const void* first, const void* second) noexcept nogil:
    return 1 if (<const uint32_t*>first)[0] > (<const uint32_t*>second)[0] else -1


@cython.final
cdef class Merger:
    """Finds and merges the best pair, again and again. Ties go to the lowest left id, and then the lowest right id."""

    cdef Spelled words
    cdef Score kind
    cdef int64_t min_count, total
    cdef Symbol* symbols
    cdef size_t symbol_count, pair_count, heap_size
    cdef Buffer pair_buffer, heap_buffer
    cdef Pair* pairs
    cdef Ranked* heap  # A binary heap with the best pair at index 1. Index 0 is unused.
    cdef Pages slots   # A hash table with linear probing. A slot is an index in `pairs` plus 1, or 0 if it is empty.
    cdef int slot_bits
    cdef Numbers touched

    def __init__(self, Spelled words not None, size_t max_ids, str score, int64_t min_count):
        """Merging rewrites `words` in place, so the caller must not use them for anything else afterwards."""
        cdef size_t at
        cdef int64_t weight
        self.words, self.kind, self.min_count = words, SCORES.index(score), max(min_count, 1)
        self.symbols = <Symbol*>calloc(max_ids + 1, sizeof(Symbol))
        if self.symbols == NULL:
            raise MemoryError
        self.symbol_count = max_ids
        self.rehash(12)
        for at in range(words.size):
            if words.symbols[at] != SEPARATOR:
                if words.symbols[at] >= max_ids:
                    raise IndexError(words.symbols[at])
                weight = words.weight_at(at)
                self.symbols[words.symbols[at]].length = 1
                self.symbols[words.symbols[at]].count += weight
                self.total += weight
                self.change(words.symbols[at], words.symbols[at + 1], weight, at)
        self.rank_touched()

    def __dealloc__(self):
        cdef size_t at
        for at in range(self.pair_count):
            free(self.pairs[at].positions.data)
        for at in range(self.symbol_count):
            free(self.symbols[at].pairs.data)
        free(self.symbols)
        free(self.touched.data)
        release(&self.pair_buffer)
        release(&self.heap_buffer)

    def best(self):
        """The best pair of ids, or None if no pair is common enough."""
        # A likelihood score also depends on the total number of tokens, and falls as merges reduce that. So a stored
        # score can only be too high, and it is enough to refresh the top one until it stays on top.
        while self.heap_size and self.heap[1].score != self.score(self.pairs + self.heap[1].pair):
            self.rank(self.heap[1].pair)
        return (self.pairs[self.heap[1].pair].left, self.pairs[self.heap[1].pair].right) if self.heap_size else None

    def lower_min_count(self, int64_t min_count):
        cdef size_t pair
        self.min_count = max(min_count, 1)
        for pair in range(self.pair_count):
            self.rank(pair)

    def ban_best(self):
        if self.heap_size:
            self.pairs[self.heap[1].pair].banned = True
            self.rank(self.heap[1].pair)

    def merge_best(self, uint32_t made):
        """Replaces the best pair everywhere with `made`, which is a new id or that of a token with the same text."""
        if not self.heap_size or made >= self.symbol_count:
            raise IndexError(made)
        cdef Pair pair = self.pairs[self.heap[1].pair]
        cdef size_t index
        self.pairs[self.heap[1].pair].positions = Numbers(NULL, 0, 0)
        self.symbols[made].length = self.symbols[pair.left].length + self.symbols[pair.right].length
        try:
            # Only a pair of equal symbols can overlap itself, as in "aaa". It must be merged from left to right.
            if pair.left == pair.right:
                qsort(pair.positions.data, pair.positions.size, sizeof(uint32_t), ascending)
            for index in range(pair.positions.size):
                self.merge_at(pair.positions.data[index], pair.left, pair.right, made)
        finally:
            free(pair.positions.data)
        self.rank_touched()
        if self.kind != COUNT:
            self.rank_pairs_of(pair.left)
            self.rank_pairs_of(pair.right)
            self.rank_pairs_of(made)

    cdef inline int merge_at(self, size_t at, uint32_t left, uint32_t right, uint32_t made) except -1:
        cdef uint32_t* cells = self.words.symbols
        cdef size_t middle = at + self.symbols[left].length, end = at + self.symbols[made].length
        if cells[at] != left or cells[middle] != right:
            return 0
        cdef uint32_t before = cells[at - 1] & ~INSIDE, after = cells[end]
        cdef int64_t weight = self.words.weight_at(at)
        self.change(left, right, -weight, 0)
        if before != SEPARATOR:
            self.change(before, left, -weight, 0)
            self.change(before, made, weight, at - self.symbols[before].length)
        self.change(right, after, -weight, 0)
        self.change(made, after, weight, at)
        cells[at], cells[middle], cells[end - 1] = made, made | INSIDE, made | INSIDE
        self.symbols[left].count -= weight
        self.symbols[right].count -= weight
        self.symbols[made].count += weight
        self.total -= weight
        return 0

    cdef inline uint32_t* slot(self, uint32_t left, uint32_t right) noexcept:
        cdef uint32_t* slots = <uint32_t*>self.slots.data
        cdef uint64_t hashed = (<uint64_t>left << 32 | right) * 0x9E3779B97F4A7C15ULL
        cdef uint64_t at = hashed >> (64 - self.slot_bits)  # The top bits of a product are the best mixed.
        while slots[at] and (self.pairs[slots[at] - 1].left != left or self.pairs[slots[at] - 1].right != right):
            at = (at + 1) & ((1ULL << self.slot_bits) - 1)
        return slots + at

    cdef int rehash(self, int bits) except -1:
        cdef size_t pair
        self.slots, self.slot_bits = Pages(sizeof(uint32_t) << bits, True), bits
        for pair in range(self.pair_count):
            self.slot(self.pairs[pair].left, self.pairs[pair].right)[0] = pair + 1
        return 0

    cdef int change(self, uint32_t left, uint32_t right, int64_t weight, size_t position) except -1:
        """Adds `weight` to a pair's count. A positive weight also records that the pair occurs at `position`."""
        if right == SEPARATOR:
            return 0
        cdef size_t number = self.slot(left, right)[0]
        if not number:
            self.pairs = <Pair*>reserve(&self.pair_buffer, (self.pair_count + 1) * sizeof(Pair))
            self.pairs[self.pair_count] = Pair(left, right, 0, Numbers(NULL, 0, 0), 0, False, False, False)
            number = self.pair_count = self.pair_count + 1
            self.slot(left, right)[0] = number
            if 2 * number >> self.slot_bits:  # The table is half full.
                self.rehash(self.slot_bits + 1)
        cdef Pair* pair = self.pairs + number - 1
        pair.count += weight
        if weight > 0:
            append(&pair.positions, position)
        if not pair.touched:
            pair.touched = True
            append(&self.touched, number - 1)
        return 0

    cdef double score(self, const Pair* pair) noexcept:
        """The pair's count; or that over the product of its parts' counts; or the log-likelihood that merging gains."""
        cdef double left = self.symbols[pair.left].count, right = self.symbols[pair.right].count, both = pair.count
        if self.kind != LIKELIHOOD:
            return both if self.kind == COUNT else both / (left * right)
        cdef double lost = (x_log_x(left - both) - x_log_x(left)) + (x_log_x(right - both) - x_log_x(right))
        if pair.left == pair.right:
            both = min(pair.count, self.symbols[pair.left].count // 2)
            lost = x_log_x(left - 2 * both) - x_log_x(left)
        return x_log_x(both) + lost + (x_log_x(self.total) - x_log_x(self.total - both))

    cdef int rank_touched(self) except -1:
        cdef size_t index
        cdef Pair* pair
        for index in range(self.touched.size):
            pair = self.pairs + self.touched.data[index]
            pair.touched = False
            if not pair.count:
                clear(&pair.positions)
            self.rank(self.touched.data[index])
        self.touched.size = 0
        return 0

    cdef int rank_pairs_of(self, uint32_t symbol) except -1:
        cdef Numbers* listed = &self.symbols[symbol].pairs
        cdef size_t index
        for index in range(listed.size):
            if self.pairs[listed.data[index]].place:
                self.rank(listed.data[index])
        return 0

    cdef int rank(self, uint32_t number) except -1:
        """Puts a pair where it now belongs in the heap, or out of it."""
        cdef Pair* pair = self.pairs + number
        cdef size_t place = pair.place
        if pair.count < self.min_count or pair.banned:
            if place:
                pair.place, self.heap_size = 0, self.heap_size - 1
                if place <= self.heap_size:
                    self.sift(place, self.heap[self.heap_size + 1])
            return 0
        if not place:
            place = self.heap_size = self.heap_size + 1
            self.heap = <Ranked*>reserve(&self.heap_buffer, (place + 1) * sizeof(Ranked))
        if self.kind != COUNT and not pair.listed:
            pair.listed = True
            append(&self.symbols[pair.left].pairs, number)
            append(&self.symbols[pair.right].pairs, number)
        self.sift(place, Ranked(self.score(pair), number))
        return 0

    cdef inline bint beats(self, Ranked first, Ranked second) noexcept:
        if first.score != second.score:
            return first.score > second.score
        cdef const Pair* a = self.pairs + first.pair
        cdef const Pair* b = self.pairs + second.pair
        return a.left < b.left if a.left != b.left else a.right < b.right

    cdef void sift(self, size_t place, Ranked entry) noexcept:
        """Stores an entry in the heap, starting at `place` and moving up or down until the heap is in order."""
        cdef size_t child
        while place > 1 and self.beats(entry, self.heap[place // 2]):
            self.put(place, self.heap[place // 2])
            place //= 2
        while 2 * place <= self.heap_size:
            child = 2 * place
            if child < self.heap_size and self.beats(self.heap[child + 1], self.heap[child]):
                child += 1
            if not self.beats(self.heap[child], entry):
                break
            self.put(place, self.heap[child])
            place = child
        self.put(place, entry)

    cdef inline void put(self, size_t place, Ranked entry) noexcept:
        self.heap[place] = entry
        self.pairs[entry.pair].place = place

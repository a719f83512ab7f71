"""The Unicode normal forms, from tables that the caller supplies."""

from cpython cimport array
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.stdlib cimport qsort
from libc.string cimport memset

from ..base.memory cimport Buffer, Pages, checked_array, release, reserve
from ..base.native cimport load64
from ..base.utf8 cimport CODE_POINTS, char_start, read_char, write_char
from ..chain.stage cimport Span, Text, check_stopped
from ..tables.ids cimport ABSENT
from ..tables.pairs cimport PairTable, pair_value
from .rewriters cimport Draft, Rewriter, change_at, keep, make_room, resolve_changes

# The table has one entry for each code point:
#
#      31                    10      9           8       7               0
#     [ start in the pool      | DECOMPOSES | ATTACHES | combining class  ]
#
# The pool holds the decompositions end to end, each followed by a 0. The combining acute accent has class 230 and no
# decomposition, so its entry is 0x100 | 230. If "é" is at 5 in the pool, its entry is 5 << 10 | 0x200.
cdef enum:
    CLASS_MASK = 0xFF
    ATTACHES = 0x100  # The character can be reordered or composed with the one before it.
    DECOMPOSES = 0x200
    POOL_SHIFT = 10
    LONGEST_DECOMPOSITION = 18
    MANY_MARKS = 256  # From this many marks in a row, sorting by counting is quicker than qsort.

    # Hangul needs no table: a syllable is SYLLABLE + (lead * VOWELS + vowel) * TRAILS + trail. For example, U+D55C is
    # 0xAC00 + (18 * 21 + 0) * 28 + 4, so it decomposes into LEAD + 18, VOWEL + 0 and TRAIL + 4.
    SYLLABLE = 0xAC00
    SYLLABLES = 11172
    LEAD = 0x1100
    LEADS = 19
    VOWEL = 0x1161
    VOWELS = 21
    TRAIL = 0x11A7  # This is one before the first trailing consonant, because trail 0 means that there is none.
    TRAILS = 28

ctypedef struct Part:  # One character of a decomposed cluster.
    uint32_t code
    int32_t change     # See resolve_changes.
    uint32_t position  # Breaks ties in sorting, since qsort is not stable.
    uint8_t combining_class


cdef inline bint starts_with_eight_ascii(const uint8_t* data) noexcept nogil:
    """A byte is ASCII if its top bit is clear, and the mask picks out the top bits of eight bytes."""
    return not load64(data) & 0x8080808080808080ULL


cdef int compare_parts(const void* first, const void* second) noexcept nogil:
    cdef const Part* a = <const Part*>first
    cdef const Part* b = <const Part*>second
    if a.combining_class != b.combining_class:
        return <int>a.combining_class - <int>b.combining_class
    return 1 if a.position > b.position else -1


cdef class NormalForm(Rewriter):
    """With `composed` empty this is NFD or NFKD; otherwise NFC or NFKC."""

    cdef Pages pages
    cdef uint32_t* table
    cdef array.array pool
    cdef PairTable pairs
    cdef bint composes

    def __init__(self, dict decomposed not None, dict combining_class not None, dict composed not None):
        cdef list pool = []
        cdef uint32_t code
        self.pages, self.pairs, self.composes = Pages(4 * CODE_POINTS), PairTable(len(composed)), bool(composed)
        self.table = <uint32_t*>self.pages.data
        for char, number in combining_class.items():
            self.table[ord(char)] = number | ATTACHES
        for (first, second), char in composed.items():
            self.pairs.put(ord(first), ord(second), ord(char))
            self.table[ord(second)] |= ATTACHES
        if self.composes:
            for code in [*range(VOWEL, VOWEL + VOWELS), *range(TRAIL + 1, TRAIL + TRAILS)]:
                self.table[code] |= ATTACHES
        else:
            for code in range(SYLLABLE, SYLLABLE + SYLLABLES):
                self.table[code] |= DECOMPOSES
        for char, parts in decomposed.items():
            self.table[ord(char)] |= len(pool) << POOL_SHIFT | DECOMPOSES | self.table[ord(parts[0])] & ATTACHES
            pool += [*map(ord, parts[:LONGEST_DECOMPOSITION]), 0]
        self.pool = checked_array(pool, "I")

    cdef int rewrite(self, const Text* text, Span piece, Draft* draft) except -1 nogil:
        cdef const uint8_t* data = text.data
        cdef size_t size, start, at = piece.start, done = piece.start
        cdef uint32_t code
        while at < piece.end:
            if starts_with_eight_ascii(data + at):
                at += 8
                continue
            size = read_char(data + at, &code)
            if self.table[code] & (ATTACHES | DECOMPOSES):
                start = char_start(data, at - 1) if self.table[code] & ATTACHES and at > done else at
                keep(draft, text, done, start)
                at = done = self.rewrite_cluster(text, start, piece.end, draft)
            else:
                at += size
        return keep(draft, text, done, piece.end)

    cdef Py_ssize_t rewrite_cluster(self, const Text* text, size_t start, size_t end, Draft* draft) except -1 nogil:
        """Normalizes one character and all that attach to it. Returns where they end."""
        cdef size_t size, index, count = 0, at = start, written = draft.size
        cdef Part* parts = NULL
        cdef uint32_t code
        while at < end:
            check_stopped(draft.run.stopped)
            size = read_char(text.data + at, &code)
            if at > start and not self.table[code] & ATTACHES:
                break
            parts = <Part*>reserve(&draft.workspace.scratch, (count + LONGEST_DECOMPOSITION) * sizeof(Part))
            count = self.decompose(code, parts, count)
            at += size
        reorder(parts, count, draft.run.stopped)
        if self.composes:
            count = self.compose(parts, count, draft.run.stopped)
        make_room(draft, 4 * count)
        for index in range(count):
            check_stopped(draft.run.stopped)
            if draft.origin != NULL:
                change_at(draft, draft.size)[0] = parts[index].change
            draft.size += write_char(draft.data + draft.size, parts[index].code)
        if draft.origin != NULL:
            resolve_changes(draft, written, text, Span(start, at))
        return at

    cdef inline size_t decompose(self, uint32_t code, Part* parts, size_t count) noexcept nogil:
        """Appends a character's parts after the first `count`, and returns the new count."""
        cdef uint32_t[4] own = [code, 0, 0, 0]
        cdef const uint32_t* codes = own
        cdef uint32_t syllable = code - SYLLABLE
        cdef size_t index = 0
        if syllable < SYLLABLES:
            own[0] = LEAD + syllable // (VOWELS * TRAILS)
            own[1] = VOWEL + syllable // TRAILS % VOWELS
            own[2] = TRAIL + syllable % TRAILS if syllable % TRAILS else 0
        elif self.table[code] & DECOMPOSES:
            codes = self.pool.data.as_uints + (self.table[code] >> POOL_SHIFT)
        while index == 0 or codes[index]:
            parts[count] = Part(codes[index], index > 0, count, self.table[codes[index]] & CLASS_MASK)
            count, index = count + 1, index + 1
        return count

    cdef Py_ssize_t compose(self, Part* parts, size_t count, const uint8_t* stopped) except -1 nogil:
        """Joins parts to the last starter (a part of class 0) wherever nothing blocks them. Returns the new count."""
        cdef size_t index, kept = 0
        cdef Part* starter = NULL
        cdef uint32_t joined
        for index in range(count):
            check_stopped(stopped)
            if starter != NULL and (
                starter == parts + kept - 1 or parts[kept - 1].combining_class < parts[index].combining_class
            ):
                joined = self.join(starter.code, parts[index].code)
                if joined != ABSENT:
                    starter.code = joined
                    starter.change += parts[index].change - 1
                    continue
            parts[kept] = parts[index]
            if parts[kept].combining_class == 0:
                starter = parts + kept
            kept += 1
        return kept

    cdef inline uint32_t join(self, uint32_t first, uint32_t second) noexcept nogil:
        if LEAD <= first < LEAD + LEADS and VOWEL <= second < VOWEL + VOWELS:
            return SYLLABLE + ((first - LEAD) * VOWELS + second - VOWEL) * TRAILS
        if SYLLABLE <= first < SYLLABLE + SYLLABLES and (first - SYLLABLE) % TRAILS == 0:
            if TRAIL < second < TRAIL + TRAILS:
                return first + second - TRAIL
        return pair_value(&self.pairs.pairs, first, second)


cdef int reorder(Part* parts, size_t count, const uint8_t* stopped) except -1 nogil:
    """Sorts each run of combining marks by class, which Unicode calls canonical ordering."""
    cdef size_t end, start = 0
    while start < count:
        end = start
        while end < count and parts[end].combining_class:
            end += 1
        if end - start >= MANY_MARKS:
            sort_by_counting(parts + start, end - start, stopped)
        elif end - start > 1:
            qsort(parts + start, end - start, sizeof(Part), compare_parts)
        start = end + 1
    return 0


cdef int sort_by_counting(Part* parts, size_t count, const uint8_t* stopped) except -1 nogil:
    """A stable sort by class. Unlike qsort, it takes linear time and can be stopped."""
    cdef size_t[CLASS_MASK + 1] places  # First how many parts each class has, and then where its next part goes.
    cdef size_t index, total = 0
    cdef Buffer memory = Buffer(NULL, 0)
    cdef Part* unsorted = <Part*>reserve(&memory, count * sizeof(Part))
    memset(places, 0, sizeof(places))
    try:
        for index in range(count):
            check_stopped(stopped)
            unsorted[index] = parts[index]
            places[parts[index].combining_class] += 1
        for index in range(CLASS_MASK + 1):
            places[index], total = total, total + places[index]
        for index in range(count):
            check_stopped(stopped)
            parts[places[unsorted[index].combining_class]] = unsorted[index]
            places[unsorted[index].combining_class] += 1
    finally:
        release(&memory)
    return 0

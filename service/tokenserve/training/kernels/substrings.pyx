"""A corpus's frequent substrings, by sorting its suffixes one character at a time."""

cimport cython
from cpython.unicode cimport PyUnicode_4BYTE_KIND, PyUnicode_FromKindAndData
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.stdlib cimport qsort

from tokenserve.engine.kernel_api cimport Pages

from .counting cimport SEPARATOR, Spelled

ctypedef struct Found:
    uint32_t position, length
    int64_t count


cdef inline uint64_t next_char(uint64_t suffix) noexcept nogil:
    """A suffix is packed so that sorting the numbers groups the suffixes by their next character.

         63              32 31                          0
        [  next character  |  position in words.symbols  ]
    """
    return suffix >> 32


cdef int ascending(const void* first, const void* second) noexcept nogil:
    return 1 if (<const uint64_t*>first)[0] > (<const uint64_t*>second)[0] else -1


cdef int by_coverage(const void* first, const void* second) noexcept nogil:
    """Sorts the greatest coverage first. A substring's coverage is its count times its length."""
    cdef const Found* a = <const Found*>first
    cdef const Found* b = <const Found*>second
    if a.count * a.length != b.count * b.length:
        return 1 if a.count * a.length < b.count * b.length else -1
    if a.position != b.position:
        return 1 if a.position > b.position else -1
    return 1 if a.length > b.length else -1


@cython.final
cdef class SubstringSearch:
    cdef Spelled words
    cdef size_t longest, wanted, size
    cdef int64_t min_count, least_coverage
    cdef Found* found

    cdef void explore(self, uint64_t* suffixes, size_t size, size_t depth) noexcept nogil:
        """Considers the substring of `depth` characters that these suffixes all start with, and then longer ones."""
        cdef size_t at, start = 0
        cdef int64_t count = 0
        cdef uint32_t position
        for at in range(size):
            position = <uint32_t>suffixes[at]
            suffixes[at] = <uint64_t>self.words.symbols[position + depth] << 32 | position
            count += self.words.weight_at(position)
        if count < self.min_count and depth:
            return
        if size > 1:
            qsort(suffixes, size, sizeof(uint64_t), ascending)
        # If the same character always follows a substring, the longer one covers more, so only that is kept.
        if depth > 1 and (depth == self.longest or next_char(suffixes[0]) == SEPARATOR or
                          next_char(suffixes[0]) != next_char(suffixes[size - 1])):
            self.keep(Found(<uint32_t>suffixes[0], depth, count))
        while depth < self.longest and start < size and next_char(suffixes[start]) != SEPARATOR:
            at = start + 1
            while at < size and next_char(suffixes[at]) == next_char(suffixes[start]):
                at += 1
            self.explore(suffixes + start, at - start, depth + 1)
            start = at

    cdef void keep(self, Found found) noexcept nogil:
        if found.count * found.length >= self.least_coverage:
            self.found[self.size] = found
            self.size += 1
        if self.size == 2 * self.wanted:
            self.drop_the_rest()

    cdef void drop_the_rest(self) noexcept nogil:
        """Keeps only the `wanted` best so far, and raises the coverage that later substrings must reach."""
        qsort(self.found, self.size, sizeof(Found), by_coverage)
        if self.size >= self.wanted:
            self.size = self.wanted
            self.least_coverage = self.found[self.size - 1].count * self.found[self.size - 1].length


def frequent_substrings(Spelled words not None, size_t longest, size_t wanted, int64_t min_count):
    """The `wanted` substrings of 2 to `longest` characters that cover the most text, with their counts.

    The symbols of `words` must be code points.
    """
    cdef SubstringSearch search = SubstringSearch()
    cdef Pages suffix_pages = Pages(words.size * sizeof(uint64_t))
    cdef Pages found_pages = Pages(2 * (wanted + 1) * sizeof(Found))
    cdef uint64_t* suffixes = <uint64_t*>suffix_pages.data
    cdef size_t at, size = 0
    cdef Found found
    search.words, search.longest, search.wanted, search.min_count = words, longest, max(wanted, <size_t>1), min_count
    search.found = <Found*>found_pages.data
    with nogil:
        for at in range(words.size):
            suffixes[size] = at
            size += words.symbols[at] != SEPARATOR
        search.explore(suffixes, size, 0)
        search.drop_the_rest()
    substrings = {}
    for at in range(search.size):
        found = search.found[at]
        text = PyUnicode_FromKindAndData(PyUnicode_4BYTE_KIND, words.symbols + found.position, found.length)
        substrings[text] = found.count
    return substrings

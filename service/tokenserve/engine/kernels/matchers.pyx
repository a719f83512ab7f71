"""Ways to find a pattern's matches, left to right, for the stages that split and replace."""

from cpython.unicode cimport PyUnicode_2BYTE_KIND, PyUnicode_FromKindAndData
from libc.stdint cimport uint16_t, uint32_t
from libc.string cimport memchr, memcmp

from .memory cimport reserve
from .tables cimport CharClasses
from .utf8 cimport char_size, read_char
from .vector cimport HAS_VECTORS, bytes_before


cdef class Matcher:
    cdef int begin(self, Search* search) except -1 nogil:
        return 0

    cdef bint advance(self, Search* search, Span* match) noexcept nogil:
        return False


cdef class LiteralMatcher(Matcher):
    cdef bytes literal
    cdef const uint8_t* data
    cdef size_t size

    def __init__(self, str literal not None):
        if not literal:
            raise ValueError("a literal cannot be empty")
        self.literal = literal.encode()
        self.data, self.size = self.literal, len(self.literal)

    cdef bint advance(self, Search* search, Span* match) noexcept nogil:
        cdef const uint8_t* found
        while search.at + self.size <= search.end:
            found = <uint8_t*>memchr(search.data + search.at, self.data[0], search.end - search.at - self.size + 1)
            if found == NULL:
                break
            search.at = found - search.data
            if memcmp(found, self.data, self.size) == 0:
                match[0] = Span(search.at, search.at + self.size)
                search.at = match.end
                return True
            search.at += 1
        return False


cdef class RunMatcher(Matcher):
    """Greedy runs of `least` to `most` characters whose class is not 0."""

    cdef CharClasses members
    cdef size_t least, most
    cdef int low, high, lead  # Every member starts with a byte from `low` to `high`, or `lead` or above.
    cdef bint vectors

    def __init__(self, CharClasses members not None, size_t least, size_t most, bint vectors):
        cdef uint32_t code = 0x80
        if not 1 <= least <= most:
            raise ValueError("a run cannot be empty")
        self.members, self.least, self.most = members, least, most
        self.vectors = vectors and HAS_VECTORS
        in_ascii = [byte for byte in range(0x80) if members.of[byte]] or [0xFF]
        while code < 0xD7FF and not members.of[code]:
            code += 1
        self.low, self.high, self.lead = in_ascii[0], max(in_ascii), chr(code).encode()[0]

    cdef bint advance(self, Search* search, Span* match) noexcept nogil:
        cdef const uint16_t* member = self.members.of
        cdef size_t size, at = search.at, start = at, length = 0
        cdef uint32_t code
        while at < search.end and length < self.most:
            if self.vectors and not length:
                size = bytes_before(search.data + at, self.low, self.high, self.lead)
                while size == 16 and at + size < search.end:
                    at += size
                    size = bytes_before(search.data + at, self.low, self.high, self.lead)
                start = at = min(at + size, search.end)
                if at == search.end:
                    break
            size = read_char(search.data + at, &code)
            if member[code]:
                length += 1
            elif length >= self.least:
                break
            else:
                start, length = at + size, 0
            at += size
        search.at = at
        match[0] = Span(start, at)
        return length >= self.least


cdef class RegexMatcher(Matcher):
    """Calls back into Python with the text spelled in class numbers, for the matches' character spans."""

    cdef CharClasses classes
    cdef object find_all

    def __init__(self, CharClasses classes not None, find_all):
        self.classes, self.find_all = classes, find_all

    cdef int begin(self, Search* search) except -1 nogil:
        cdef uint16_t* spelled = <uint16_t*>reserve(search.scratch, 2 * (search.end - search.at))
        cdef size_t at = search.at, length = 0
        cdef uint32_t code
        while at < search.end:
            at += read_char(search.data + at, &code)
            spelled[length] = self.classes.of[code]
            length += 1
        with gil:
            numbers = PyUnicode_FromKindAndData(PyUnicode_2BYTE_KIND, spelled, length)
            return store_matches(search, self.find_all(numbers))

    cdef bint advance(self, Search* search, Span* match) noexcept nogil:
        if search.taken == search.found:
            return False
        match[0] = (<Span*>search.scratch.data)[search.taken]
        search.taken += 1
        return True


cdef int store_matches(Search* search, object matches) except -1:
    cdef size_t start, end, first, at = search.at, chars = 0
    search.taken = search.found = 0
    for start, end in matches:
        while chars < start and at < search.end:
            at, chars = at + char_size(search.data[at]), chars + 1
        first = at
        while chars < end and at < search.end:
            at, chars = at + char_size(search.data[at]), chars + 1
        (<Span*>reserve(search.scratch, (search.found + 1) * sizeof(Span)))[search.found] = Span(first, at)
        search.found += 1
    return 0

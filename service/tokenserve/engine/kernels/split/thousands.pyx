"""Groups a number's digits in threes from its end. A regex does that in time that is quadratic in its length."""

from libc.stdint cimport uint32_t

from ..base.byte_sets cimport ByteSet, fill_with_starts, next_member
from ..base.utf8 cimport char_size, read_char
from ..chain.matchers cimport Matcher, Search
from ..chain.stage cimport Span, check_stopped
from ..tables.char_classes cimport CharClasses


cdef class ThousandsMatcher(Matcher):
    """Matches as the regex D{least,3}(?=(?:D{3})*(?!D)) would, where `edges` are those of the set D.

    In "1234567" the matches are 1, 234 and 567 if `least` is 1, and only the last two if it is 3.
    A Search's `taken` is the end of the number that is being handed out.
    """

    cdef CharClasses digits
    cdef ByteSet starts
    cdef size_t least

    def __init__(self, edges, size_t least):
        if not 1 <= least <= 3:
            raise ValueError("a group has one to three digits")
        self.digits, self.least, self.openers = CharClasses([(edges, 1)]), least, edges
        fill_with_starts(&self.starts, edges)

    cdef bint advance(self, Search* search, Span* match) except -1 nogil:
        cdef size_t length, _
        while search.at < search.end:
            length = 3 if search.at < search.taken else self.find_number(search)
            match.start = search.at
            for _ in range(length):
                search.at += char_size(search.data[search.at])
            match.end = search.at
            if length >= self.least:
                return True
        return False

    cdef Py_ssize_t find_number(self, Search* search) except -1 nogil:
        """Moves to the next number, and returns the length of its first group. That is 0 if there is no number."""
        cdef size_t size, at = search.at, length = 0
        cdef uint32_t code
        while at < search.end:
            check_stopped(search.run.stopped)
            if not length:
                search.at = at = next_member(&self.starts, search.data, at, search.end)
                if at == search.end:
                    break
            size = read_char(search.data + at, &code)
            if self.digits.of[code]:
                length += 1
            elif length:
                break
            at += size
        search.taken = at
        if not length:
            search.at = at
            return 0
        return (length - 1) % 3 + 1

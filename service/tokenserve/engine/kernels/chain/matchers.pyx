"""Ways to find a pattern's matches, left to right, for the stages that split and replace."""

cimport cython
from libc.stdint cimport SIZE_MAX, uint16_t, uint32_t
from libc.string cimport memchr, memcmp

from tokenserve.base.string_views cimport PyUnicode_New, String, copy_units, view_of

from ..base.byte_sets cimport ByteSet, fill_with_starts, next_member
from ..base.memory cimport BULK, reserve
from ..base.utf8 cimport char_size, read_char
from ..tables.char_classes cimport CharClasses
from .stage cimport check_stopped


cdef class Matcher:
    cdef int begin(self, Search* search) except -1 nogil:
        return 0

    cdef bint advance(self, Search* search, Span* match) except -1 nogil:
        return False


cdef class LiteralMatcher(Matcher):
    cdef bytes literal
    cdef const uint8_t* data
    cdef size_t size

    def __init__(self, str literal not None):
        if not literal:
            raise ValueError("a literal cannot be empty")
        self.literal, self.first_chars = literal.encode(), (ord(literal[0]), ord(literal[0]) + 1)
        self.data, self.size = self.literal, len(self.literal)

    cdef bint advance(self, Search* search, Span* match) except -1 nogil:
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
    """Matches as the regex [set]{least,most} would. `edges` is start, stop, start, stop... of the set's code points."""

    cdef CharClasses members
    cdef size_t least, most
    cdef ByteSet starts

    def __init__(self, edges, size_t least, size_t most):
        if not 1 <= least <= most:
            raise ValueError("a run cannot be empty")
        self.members, self.least, self.most = CharClasses([(edges, 1)]), least, most
        fill_with_starts(&self.starts, edges)
        self.first_chars = edges

    cdef bint advance(self, Search* search, Span* match) except -1 nogil:
        return <size_t>self.next_run(search, match) >= self.least

    @cython.final
    cdef inline Py_ssize_t next_run(self, Search* search, Span* match) except -1 nogil:
        """Returns the next match's length in characters, which is under `least` if there is none."""
        cdef const uint16_t* member = self.members.of
        cdef size_t size, at = search.at, start = at, length = 0
        cdef uint32_t code
        while at < search.end and length < self.most:
            check_stopped(search.run.stopped)
            if not length:
                start = at = next_member(&self.starts, search.data, at, search.end)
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
        return length


cdef class ThousandsMatcher(RunMatcher):
    """Matches as the regex D{least,3}(?=(?:D{3})*(?!D)) would, but in linear time. `edges` are those of the set D.

    In "1234567" the matches are 1, 234 and 567 if `least` is 1, and only the last two if it is 3.
    A Search's `taken` is the end of the number that is being handed out.
    """

    cdef size_t shortest_group

    def __init__(self, edges, size_t least):
        RunMatcher.__init__(self, edges, 1, SIZE_MAX)
        self.shortest_group = least

    cdef bint advance(self, Search* search, Span* match) except -1 nogil:
        cdef size_t length, _
        while search.at < search.end:
            length = 3
            if search.at >= search.taken:
                length = self.next_run(search, match)
                if not length:
                    break
                search.at, search.taken, length = match.start, match.end, (length - 1) % 3 + 1
            match.start = search.at
            for _ in range(length):
                search.at += char_size(search.data[search.at])
            match.end = search.at
            if length >= self.shortest_group:
                return True
        return False


cdef class RegexMatcher(Matcher):
    """Runs a pattern that has no automaton by calling into Python, with the GIL.

    Each character is first replaced by the number of its class, so that our Unicode tables, and not the regex
    library's, decide what matches. `find_all` gets that string and the run's budget, and returns the matches' spans in
    characters.
    """

    cdef CharClasses classes
    cdef object find_all

    def __init__(self, CharClasses classes not None, find_all):
        self.classes, self.find_all, self.uses_regex = classes, find_all, True

    cdef int begin(self, Search* search) except -1 nogil:
        cdef uint16_t* spelled = <uint16_t*>reserve(search.scratch, 2 * (search.end - search.at))
        cdef size_t at = search.at, length = 0
        cdef uint32_t code, seen = 0
        while at < search.end:
            check_stopped(search.run.stopped)
            at += read_char(search.data + at, &code)
            spelled[length] = self.classes.of[code]
            seen |= spelled[length]
            length += 1
        with gil:
            numbers = string_of(String(spelled, length, 2, False), seen)
            store_matches(search, self.find_all(numbers, <object>search.run.budget))
        return convert_to_bytes(search)

    cdef bint advance(self, Search* search, Span* match) except -1 nogil:
        if search.taken == search.found:
            return False
        match[0] = (<Span*>search.scratch.data)[search.taken]
        search.taken += 1
        return True


cdef str string_of(String units, uint32_t seen):
    """Copies the units into a Python string. `seen` is their OR, which tells how wide that string must be."""
    cdef str string = PyUnicode_New(units.length, seen)
    cdef String target = view_of(string)
    if units.length < BULK:
        copy_units(&target, 0, &units)
    else:
        with nogil:
            copy_units(&target, 0, &units)
    return string


cdef int store_matches(Search* search, object matches) except -1:
    """Stores the spans for `advance` to hand out."""
    cdef size_t start, end
    search.taken = search.found = 0
    for start, end in matches:
        (<Span*>reserve(search.scratch, (search.found + 1) * sizeof(Span)))[search.found] = Span(start, end)
        search.found += 1
    return 0


cdef int convert_to_bytes(Search* search) except -1 nogil:
    """Converts the stored spans, which count characters from the start of the search, to positions in the text."""
    cdef uint32_t* points = <uint32_t*>search.scratch.data
    cdef size_t index, at = search.at, chars = 0
    for index in range(2 * search.found):
        while chars < points[index] and at < search.end:
            check_stopped(search.run.stopped)
            at, chars = at + char_size(search.data[at]), chars + 1
        points[index] = at
    return 0

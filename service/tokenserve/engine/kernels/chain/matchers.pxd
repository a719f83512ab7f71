from libc.stdint cimport uint8_t

from ..base.memory cimport Buffer
from .stage cimport Run, Span

ctypedef struct Search:
    const Run* run
    const uint8_t* data
    size_t start, at, end
    Buffer* scratch      # The stage lends this, so that a matcher that finds all matches at once can store them.
    size_t taken, found  # How many stored matches have been handed out, and how many there are.
    size_t last_end      # Of an automaton's last match.
    bint has_checkpoints  # Whether an automaton has cleared the scratch for them.


cdef inline Search new_search(const Run* run, const uint8_t* data, Span piece, Buffer* scratch) noexcept nogil:
    return Search(run, data, piece.start, piece.start, piece.end, scratch, 0, 0, 0, False)


cdef class Matcher:
    cdef bint uses_regex
    cdef object first_chars  # The edges of a set that has each match's first character, or None if that is not known.

    # Call `begin` once for a Search, and then `advance` for each match until it returns False.
    cdef int begin(self, Search* search) except -1 nogil
    cdef bint advance(self, Search* search, Span* match) except -1 nogil

from libc.stdint cimport uint8_t

from ..base.memory cimport Buffer
from .stage cimport Span

ctypedef struct Search:
    const uint8_t* data
    size_t at, end
    Buffer* scratch  # Lent by the stage, for a matcher that finds everything at once.
    size_t taken, found


cdef class Matcher:
    cdef int begin(self, Search* search) except -1 nogil
    cdef bint advance(self, Search* search, Span* match) noexcept nogil

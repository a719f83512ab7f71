from ..base.byte_sets cimport ByteSet
from ..chain.stage cimport OutQueue, Run, Span, Stage, Text


cdef class Splitter(Stage):
    cdef ByteSet needed  # If `passes_others`, a piece that has none of these bytes is handed on as it is.
    cdef bint passes_others
    cdef int pass_pieces_without(self, object edges) except -1
    cdef int split(self, Run* run, const Text* text, Span piece, OutQueue* out) except -1 nogil


cdef inline size_t replaced_if(size_t flag, size_t value, size_t other) noexcept nogil:
    """`other if flag else value`, without a branch. XORing in the bits where the two differ turns one into the other.

    For 3 and 5 the difference is 6. A flag of 1 keeps it, giving 3 ^ 6 = 5. A flag of 0 clears it, giving 3 ^ 0 = 3.
    """
    cdef size_t difference = value ^ other
    return value ^ (difference & -flag)

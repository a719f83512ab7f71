cimport cython
from cpython cimport array
from libc.stdint cimport uint8_t, uint32_t

from .memory cimport Buffer
from .stage cimport Sampling
from .tables cimport PairTable

cdef enum:
    SCANNED = 64  # Up to this many symbols, scanning for the best pair beats keeping a tree.

ctypedef struct Merging:
    const uint32_t* symbols
    size_t count
    uint32_t* ids           # Out: the tokens. Room for `count`; must not overlap `symbols`.
    uint32_t* firsts        # Out, likewise: each token's first symbol.
    Buffer* scratch
    const uint8_t* hidden   # Flags the ids that must not be made, or is NULL.
    Sampling* sampling      # NULL unless merges are dropped at random.


@cython.final
cdef class Merges:
    cdef PairTable ranks
    cdef array.array _id_of_rank  # ABSENT where several tokens share the rank; `_tied` then has the id.
    cdef PairTable _tied
    cdef bytearray _roles
    cdef void _note(self, uint32_t left, uint32_t right, uint32_t made) noexcept
    cdef int _start(self, size_t vocabulary_size, size_t ranks, size_t pairs) except -1
    cdef uint32_t _joined(self, uint32_t rank, uint32_t left, uint32_t right) noexcept nogil
    cdef Py_ssize_t merge(self, Merging* job) except -1 nogil
    cdef size_t _merge_by_scan(self, Merging* job) noexcept nogil
    cdef Py_ssize_t _merge_by_tree(self, Merging* job) except -1 nogil
    cdef Py_ssize_t _merge_in_windows(self, Merging* job, size_t window) except -1 nogil
    cdef uint32_t _allowed_rank(self, const uint8_t* hidden, uint32_t left, uint32_t right) noexcept nogil

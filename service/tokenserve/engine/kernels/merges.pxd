cimport cython
from cpython cimport array
from libc.stdint cimport uint8_t, uint32_t

from .lanes cimport Lanes, Ranks
from .memory cimport Buffer, Pages
from .stage cimport Sampling
from .tables cimport PairTable, Vocabulary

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
    cdef PairTable _tied
    cdef array.array _id_of_rank
    cdef Pages _dense
    cdef Ranks _view
    cdef bint _vectors
    cdef bytearray _roles
    cdef int _add(self, uint32_t left, uint32_t right, uint32_t rank, uint32_t made) except -1
    cdef int _add_cuts(self, Vocabulary vocabulary, const int* rank_of, size_t start, size_t stop) except -1
    cdef Merges _finished(self)
    cdef int _start(self, size_t vocabulary_size, size_t ranks, size_t pairs) except -1
    cdef Py_ssize_t merge(self, Merging* job) except -1 nogil
    cdef void merge_together(self, Lanes* lanes) noexcept nogil
    cdef size_t _merge_in_a_lane(self, Merging* job) noexcept nogil
    cdef Py_ssize_t _merge_by_tree(self, Merging* job) except -1 nogil
    cdef Py_ssize_t _merge_in_windows(self, Merging* job, size_t window) except -1 nogil
    cdef uint32_t _allowed_rank(self, const uint8_t* hidden, uint32_t left, uint32_t right) noexcept nogil

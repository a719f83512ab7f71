cimport cython
from cpython cimport array
from libc.stdint cimport uint32_t

from ...tables.pairs cimport PairTable
from ...tables.vocabulary cimport Vocabulary
from .long_words cimport MergeJob
from .short_words cimport Ranks, WordGroup


@cython.final
cdef class Merges:
    cdef PairTable ranks  # The rank of each pair that merges. Ranks, in short_words.pxd, describes the other tables.
    cdef PairTable _tied
    cdef array.array _id_of_rank
    cdef Ranks view
    cdef bint _vectors
    cdef bytearray _roles  # For each id, the flags PART and MADE.
    cdef int _add(self, uint32_t left, uint32_t right, uint32_t rank, uint32_t made) except -1
    cdef int _add_cuts(self, Vocabulary vocabulary, const int* rank_of, size_t start, size_t stop) except -1
    cdef Merges _finished(self)
    cdef int _start(self, size_t vocabulary_size, size_t ranks, size_t pairs) except -1
    cdef Py_ssize_t merge(self, MergeJob* job) except -1 nogil
    cdef void merge_together(self, WordGroup* group) noexcept nogil
    cdef size_t _merge_short_word(self, MergeJob* job) noexcept nogil

cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from ..base.memory cimport Pages


@cython.final
cdef class Vocabulary:
    # Read-only once built, so threads may share it. The same holds for every table here.
    cdef Pages _bytes, _starts, _present, _index
    cdef const uint8_t* data
    cdef const uint32_t* starts
    cdef const uint8_t* present
    cdef readonly uint32_t size, longest
    cdef uint64_t _mask, _seed
    cdef int _allocate(self, size_t size, size_t total) except -1
    cdef int _build_index(self) except -1
    cdef uint32_t* _slot(self, const uint8_t* token, size_t size, uint64_t hashed) noexcept nogil
    cdef uint32_t find(self, const uint8_t* token, size_t size) noexcept nogil
    cdef uint64_t start_find(self, const uint8_t* token, size_t size) noexcept nogil
    cdef uint32_t finish_find(self, const uint8_t* token, size_t size, uint64_t hashed) noexcept nogil


cdef inline const uint8_t* token_data(Vocabulary vocabulary, uint32_t id) noexcept nogil:
    return vocabulary.data + vocabulary.starts[id]


cdef inline size_t token_size(Vocabulary vocabulary, uint32_t id) noexcept nogil:
    return vocabulary.starts[id + 1] - vocabulary.starts[id]

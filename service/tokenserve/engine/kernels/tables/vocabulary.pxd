cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from ..base.memory cimport Pages


@cython.final
cdef class Vocabulary:
    # The tokens lie end to end in `data`. It is read-only once built, so threads may share it.
    #
    #     tokens    b"a", None, b"the"
    #     data      a t h e
    #     starts    0 1 1 4       Token `id` runs from starts[id] to starts[id + 1].
    #     present   1 0 1         This tells an unused id from an empty token.
    #
    # `_index` finds an id by its spelling. It is a hash table with linear probing, and a slot is:
    #
    #      31                    21 20          0
    #     [ top 11 bits of the hash |   id + 1   ]     0 means that the slot is empty.
    #
    # The hash bits, or tag, let a lookup pass over most wrong slots without reading their tokens.
    cdef Pages _bytes, _starts, _present, _index
    cdef const uint8_t* data
    cdef const uint32_t* starts
    cdef const uint8_t* present
    cdef readonly uint32_t size, longest
    cdef uint64_t _mask, _seed
    cdef int _allocate(self, size_t size, size_t total) except -1
    cdef void _point_at_pages(self) noexcept
    cdef int _build_index(self) except -1
    cdef uint32_t* _slot(self, const uint8_t* token, size_t size, uint64_t hashed) noexcept nogil
    cdef uint32_t find(self, const uint8_t* token, size_t size) noexcept nogil
    cdef uint64_t start_find(self, const uint8_t* token, size_t size) noexcept nogil
    cdef uint32_t finish_find(self, const uint8_t* token, size_t size, uint64_t hashed) noexcept nogil


cdef inline const uint8_t* token_data(Vocabulary vocabulary, uint32_t id) noexcept nogil:
    return vocabulary.data + vocabulary.starts[id]


cdef inline size_t token_size(Vocabulary vocabulary, uint32_t id) noexcept nogil:
    return vocabulary.starts[id + 1] - vocabulary.starts[id]

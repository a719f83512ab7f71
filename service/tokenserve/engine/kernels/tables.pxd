cimport cython
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from .memory cimport Pages
from .native cimport expected

cdef enum:
    ID_BITS = 21
    VALUE_BITS = 22
    ABSENT = 0x3FFFFF  # No such id or value. It is larger than any that is present.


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
    cdef uint64_t expect(self, const uint8_t* token, size_t size) noexcept nogil
    cdef uint32_t find_expected(self, const uint8_t* token, size_t size, uint64_t hashed) noexcept nogil


cdef inline const uint8_t* token_data(Vocabulary vocabulary, uint32_t id) noexcept nogil:
    return vocabulary.data + vocabulary.starts[id]


cdef inline size_t token_size(Vocabulary vocabulary, uint32_t id) noexcept nogil:
    return vocabulary.starts[id + 1] - vocabulary.starts[id]


ctypedef struct Pairs:
    uint64_t* slots  # Each is left, right and value in one word, inverted so that zero is empty.
    uint64_t mask
    int shift


cdef class PairTable:
    cdef Pages _pages
    cdef Pairs pairs
    cdef size_t _count
    cdef int _allocate(self, size_t count) except -1
    cdef int put(self, uint32_t left, uint32_t right, uint32_t value) except -1


cdef inline uint64_t pair_key(uint32_t left, uint32_t right) noexcept nogil:
    return (<uint64_t>left << ID_BITS | right) << VALUE_BITS


cdef inline uint64_t pair_bucket(const Pairs* pairs, uint64_t key) noexcept nogil:
    return ((key >> VALUE_BITS) * 0x9E3779B97F4A7C15ULL >> pairs.shift) & ~<uint64_t>3


cdef inline uint32_t pair_value(const Pairs* pairs, uint32_t left, uint32_t right) noexcept nogil:
    return value_from(pairs, pair_key(left, right), pair_bucket(pairs, pair_key(left, right)))


cdef inline uint32_t value_from(const Pairs* pairs, uint64_t key, uint64_t at) noexcept nogil:
    # Four slots are compared by arithmetic, so that whether a pair is found is not a branch.
    cdef uint64_t found
    cdef const uint64_t* slots
    while True:
        slots = pairs.slots + at
        found = min(min(slots[0] ^ ~key, slots[1] ^ ~key), min(slots[2] ^ ~key, slots[3] ^ ~key))
        if expected(min(found >> VALUE_BITS, slots[3]) == 0):
            return min(found, <uint64_t>ABSENT)
        at = (at + 4) & pairs.mask


cdef class CharClasses:
    cdef Pages _pages
    cdef uint16_t* of  # Indexed by code point.

from libc.stdint cimport uint32_t, uint64_t

from ..base.memory cimport Pages
from ..base.native cimport usually
from .ids cimport ABSENT, ID_BITS, VALUE_BITS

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
        if usually(min(found >> VALUE_BITS, slots[3]) == 0):
            return min(found, <uint64_t>ABSENT)
        at = (at + 4) & pairs.mask

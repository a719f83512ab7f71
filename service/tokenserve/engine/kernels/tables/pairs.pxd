# A hash table from a pair of ids to a value, such as the rank of a merge. One 64-bit word holds a whole entry:
#
#      63        43 42        22 21         0
#     [    left    |   right    |   value    ]     A "key" is an entry whose value is 0.
#
# A slot holds its entry with every bit inverted. Zeroed memory is then an empty table, in which each slot reads as a
# pair that cannot occur, with the value ABSENT. Slots are searched in buckets of four and filled from left to right,
# and a full bucket overflows into the next.
from libc.stdint cimport uint32_t, uint64_t

from ..base.memory cimport Pages
from ..base.native cimport usually
from .ids cimport ABSENT, ID_BITS, VALUE_BITS

ctypedef struct Pairs:
    uint64_t* slots
    uint64_t mask  # The number of slots, which is a power of two, minus 1.
    int shift      # Shifting a 64-bit hash right by this leaves a slot's index.


cdef class PairTable:
    cdef Pages _pages
    cdef Pairs pairs
    cdef size_t _count
    cdef int _allocate(self, size_t count) except -1
    cdef int put(self, uint32_t left, uint32_t right, uint32_t value) except -1


cdef inline uint64_t pair_key(uint32_t left, uint32_t right) noexcept nogil:
    return (<uint64_t>left << ID_BITS | right) << VALUE_BITS


cdef inline uint64_t pair_bucket(const Pairs* pairs, uint64_t key) noexcept nogil:
    """The index of the first slot to search. A hash that picks slot 13 gives 12, where that bucket starts."""
    cdef uint64_t hashed = (key >> VALUE_BITS) * 0x9E3779B97F4A7C15ULL
    return (hashed >> pairs.shift) & ~<uint64_t>3


cdef inline uint32_t pair_value(const Pairs* pairs, uint32_t left, uint32_t right) noexcept nogil:
    """The pair's value, or ABSENT."""
    return value_from(pairs, pair_key(left, right), pair_bucket(pairs, pair_key(left, right)))


cdef inline uint32_t value_from(const Pairs* pairs, uint64_t key, uint64_t at) noexcept nogil:
    """Searches from the bucket at `at`. Whether a pair is there cannot be predicted, so nothing branches on that.

    `slot ^ ~key` equals `entry ^ key`. For the right slot the ids cancel and only the value is left; any other slot
    leaves a number over ABSENT. So the least of the four is the answer. Looking for the pair (1, 2):

        entries, as (left, right, value)    (5, 2, 9)    (1, 2, 7)    (1, 3, 8)    empty
        XOR the key (1, 2, 0)               (4, 0, 9)    (0, 0, 7)    (0, 1, 8)    huge       The least is 7.
    """
    cdef uint64_t found, differing_ids
    cdef const uint64_t* slots
    while True:
        slots = pairs.slots + at
        found = min(min(slots[0] ^ ~key, slots[1] ^ ~key), min(slots[2] ^ ~key, slots[3] ^ ~key))
        differing_ids = found >> VALUE_BITS
        # The search ends if either is zero: the pair was found, or the bucket is not full and so never overflowed.
        if usually(min(differing_ids, slots[3]) == 0):
            return min(found, <uint64_t>ABSENT)
        at = (at + 4) & pairs.mask

# A hash table from a pair of ids to a value, such as the rank of a merge. One 64-bit word holds a whole entry:
#
#      63        43 42        22 21         0
#     [    left    |   right    |   value    ]
#
# A slot holds its entry with every bit inverted, and a pair's "key" is the slot that it would have with the value 0.
# Zeroed memory is then an empty table, in which each slot reads as a pair that cannot occur, with the value ABSENT.
#
# Slots are searched in buckets of four, whose entries are sorted. A full bucket keeps the least entries and passes the
# others on: first to the other half of its cache line, and then to the lines near it. So even a search that meets a
# full bucket can usually stop there.
from libc.stdint cimport uint32_t, uint64_t

from ..base.memory cimport Pages
from ..base.native cimport usually
from .ids cimport ABSENT, ID_BITS, ID_MASK, VALUE_BITS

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
    return ~((<uint64_t>left << ID_BITS | right) << VALUE_BITS)


cdef inline uint32_t left_of(uint64_t slot) noexcept nogil:
    return ~slot >> (ID_BITS + VALUE_BITS)


cdef inline uint32_t right_of(uint64_t slot) noexcept nogil:
    return ~slot >> VALUE_BITS & ID_MASK


cdef inline uint32_t value_of(uint64_t slot) noexcept nogil:
    return ~slot & ABSENT


cdef inline uint64_t pair_bucket(const Pairs* pairs, uint64_t key) noexcept nogil:
    """The index of the first slot to search. A hash that picks slot 13 gives 12, where that bucket starts."""
    cdef uint64_t hashed = key * 0x278DDE6E5FDULL  # The golden ratio, to as many bits as the two ids have.
    return (hashed >> pairs.shift) & ~<uint64_t>3


cdef inline uint32_t pair_value(const Pairs* pairs, uint32_t left, uint32_t right) noexcept nogil:
    """The pair's value, or ABSENT."""
    return value_from(pairs, pair_key(left, right), pair_bucket(pairs, pair_key(left, right)))


cdef inline uint32_t value_from(const Pairs* pairs, uint64_t key, uint64_t at) noexcept nogil:
    """Searches from the bucket at `at`. Whether a pair is there cannot be predicted, so nothing branches on that.

    The pair can only be in the slot after those that come before it. `slot ^ key` leaves just the value if the ids are
    the same, and otherwise a number over ABSENT. Looking for the pair (1, 3):

        entries, as (left, right, value)    (1, 2, 7)    (1, 3, 8)    (5, 2, 9)    empty
        comes before (1, 3)                 yes          no           no                      So it reads slot 1.
    """
    cdef const uint64_t* slots = bucket_for(pairs, key, at)
    cdef size_t place = slots[0] > key
    place += slots[1] > key
    place += slots[2] > key
    return min(slots[place] ^ key, <uint64_t>ABSENT)


cdef inline uint64_t* bucket_for(const Pairs* pairs, uint64_t key, uint64_t first) noexcept nogil:
    """The bucket in which a key belongs. It passes over those whose last and greatest entry is less than the key."""
    cdef uint64_t passed = 0
    cdef uint64_t* slots = pairs.slots + first
    while not usually(slots[3] <= key):
        passed += 4
        slots = pairs.slots + (first ^ passed)
    return slots

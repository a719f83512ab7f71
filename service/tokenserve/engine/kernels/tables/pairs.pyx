"""Builds the hash table that pairs.pxd describes and reads."""

from ..base.native cimport HUGE_PAGE


cdef class PairTable:
    """Maps pairs of 21-bit numbers to 22-bit values. It grows when it is half full, which moves `pairs.slots`."""

    def __init__(self, size_t capacity=0):
        self._allocate(capacity)

    def __reduce__(self):
        return PairTable, (), (self._pages, self.pairs.mask, self.pairs.shift, self._count)

    def __setstate__(self, state):
        self._pages, self.pairs.mask, self.pairs.shift, self._count = state
        self.pairs.slots = <uint64_t*>self._pages.data

    cdef int _allocate(self, size_t count) except -1:
        cdef int bits = int(2 * count + 4).bit_length()
        # Random reads of even half a megabyte often miss the TLB, so such a table gets a whole huge page.
        self._pages = Pages(max(<size_t>8 << bits, HUGE_PAGE if bits >= 16 else 0), True)
        self.pairs = Pairs(<uint64_t*>self._pages.data, (1ULL << bits) - 1, 64 - bits)
        self._count = 0
        return 0

    cdef int put(self, uint32_t left, uint32_t right, uint32_t value) except -1:
        cdef Pages old
        cdef uint64_t at, slot, key = pair_key(left, right), slots = self.pairs.mask + 1
        if 2 * self._count >= slots:
            old = self._pages
            self._allocate(self._count)
            for at in range(slots):
                slot = (<uint64_t*>old.data)[at]
                if slot:
                    self.put(left_of(slot), right_of(slot), value_of(slot))
        cdef uint64_t* bucket = bucket_for(&self.pairs, key, pair_bucket(&self.pairs, key))
        slot = key ^ value
        for at in range(4):
            if bucket[at] ^ key <= ABSENT:
                bucket[at] = slot
                return 0
        self._count += 1
        while slot:
            # Inverted entries sort from the greatest down. What falls off the bucket's end is 0, or must be put again.
            for at in range(4):
                bucket[at], slot = max(bucket[at], slot), min(bucket[at], slot)
            if slot:
                key = pair_key(left_of(slot), right_of(slot))
                bucket = bucket_for(&self.pairs, key, pair_bucket(&self.pairs, key))
        return 0

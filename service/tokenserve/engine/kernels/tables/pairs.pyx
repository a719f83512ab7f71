"""Builds the hash table that pairs.pxd describes and reads."""

from .ids cimport ID_MASK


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
        self._pages = Pages(<size_t>8 << bits, True)
        self.pairs = Pairs(<uint64_t*>self._pages.data, (1ULL << bits) - 1, 64 - bits)
        self._count = 0
        return 0

    cdef int put(self, uint32_t left, uint32_t right, uint32_t value) except -1:
        cdef Pages old
        cdef uint64_t at, entry, key = pair_key(left, right), slots = self.pairs.mask + 1
        if 2 * self._count >= slots:
            old = self._pages
            self._allocate(self._count)
            for at in range(slots):
                entry = ~(<uint64_t*>old.data)[at]
                if ~entry:
                    self.put(entry >> (ID_BITS + VALUE_BITS), entry >> VALUE_BITS & ID_MASK, entry & ABSENT)
        at = pair_bucket(&self.pairs, key)
        # Pass over the slots of other pairs. As in value_from, those leave more than a value after the XOR.
        while self.pairs.slots[at] and ~self.pairs.slots[at] ^ key > ABSENT:
            at = (at + 1) & self.pairs.mask
        self._count += self.pairs.slots[at] == 0
        self.pairs.slots[at] = ~(key | value)
        return 0

# Finds the few bytes that a stage must look at, 64 at a time. Every search reads up to 64 bytes past its end.
from libc.stdint cimport uint8_t, uint64_t

from .native cimport bits_below, lowest_bit
from .utf8 cimport first_byte, is_continuation
from .vector cimport NibbleRows, bytes_among, use_vectors

ctypedef struct ByteSet:
    NibbleRows nibbles  # The set as the vector code reads it; vector.h has the picture.
    uint8_t[256] has    # The same set, as a flag for each byte.
    bint vectors


cdef inline int fill_set(ByteSet* members, object values) except -1:
    """Adds bytes to a set. A new set must be zeroed first, as the fields of a Cython object are."""
    cdef uint8_t byte, half, bit, row
    members.vectors = use_vectors()
    for byte in values:
        members.has[byte] = True
        half, bit, row = byte >> 7, byte >> 4 & 7, byte & 15
        members.nibbles.rows[16 * half + row] |= 1 << bit
    return 0


cdef inline int fill_with_starts(ByteSet* members, object edges) except -1:
    """Adds the first byte of each character in a set. `edges` is start, stop, start, stop... of its code points."""
    cdef set starts = set()
    for start, stop in zip(edges[::2], edges[1::2]):
        starts.update(range(first_byte(start), first_byte(stop - 1) + 1))
    return fill_set(members, [byte for byte in starts if not is_continuation(byte)])


cdef inline uint64_t member_mask(const ByteSet* members, const uint8_t* data, size_t size) noexcept nogil:
    """Marks the members among the first 64 bytes. If the set holds only a space, "a b c" gives bits 1 and 3."""
    cdef uint64_t found = 0
    cdef size_t at
    if members.vectors:
        return bytes_among(data, &members.nibbles) & bits_below(size)
    for at in range(min(size, <size_t>64)):
        found |= <uint64_t>members.has[data[at]] << at
    return found


cdef inline size_t next_member(const ByteSet* members, const uint8_t* data, size_t at, size_t end) noexcept nogil:
    """The position of the next member, or `end`."""
    cdef uint64_t found
    while at < end and not members.has[data[at]]:
        if members.vectors:
            found = bytes_among(data + at, &members.nibbles)
            at += lowest_bit(found) if found else 64
        else:
            at += 1
    return min(at, end)

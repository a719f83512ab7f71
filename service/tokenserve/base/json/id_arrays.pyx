"""Writes an array of ids or offsets as JSON, without making a Python integer of each."""

from cpython cimport array
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

import array


cdef extern from * nogil:
    int lowest_bit "__builtin_ctzll"(unsigned long long mask)

cdef enum:
    RELEASE_GIL_FROM = 1 << 16  # Fewer numbers take less time than getting the GIL back from a busy thread.

# Each number's four decimal digits, one in each byte, in the order of writing. In memory, 1234 is 01 02 03 04.
cdef uint32_t[10000] four_digits
cdef uint32_t number
for number in range(10000):
    four_digits[number] = number // 1000 | number // 100 % 10 << 8 | number // 10 % 10 << 16 | number % 10 << 24


cdef inline char* write_number(char* out, uint32_t value) noexcept nogil:
    """Writes a number in decimal, and returns where it ends. It may overwrite seven bytes past that.

    The last eight digits are made in one 64-bit word. For 50256, with the first byte in memory on the left:

        digits     00 00 00 05 00 02 05 06      The lowest set bit is bit 24, so there are 24 / 8 = 3 leading zeros.
        ascii      30 30 30 35 30 32 35 36
        shifted    35 30 32 35 36 00 00 00      "50256"
    """
    cdef uint64_t digits
    cdef int zeros = 0
    cdef bint long = value >= 100000000
    if long:
        out, value = write_number(out, value // 100000000), value % 100000000
    digits = four_digits[value // 10000] | <uint64_t>four_digits[value % 10000] << 32
    if not long:
        zeros = lowest_bit(digits | 1ULL << 56) >> 3  # The added bit keeps the last digit, so that 0 is written as "0".
    cdef uint64_t ascii = digits | 0x3030303030303030ULL, shifted = ascii >> 8 * zeros
    memcpy(out, &shifted, 8)
    return out + 8 - zeros


def write_array(values, bint in_pairs=False):
    """Writes unsigned 32-bit numbers as a JSON array: b"[1,2,3,4]" or, with `in_pairs`, b"[[1,2],[3,4]]"."""
    cdef bint is_ready = isinstance(values, array.array) and values.typecode == "I"
    cdef array.array numbers = values if is_ready else array.array("I", values)
    cdef size_t count = len(numbers)
    if not count:
        return b"[]"
    cdef char* start = <char*>malloc(12 * count + 16)
    cdef char* end
    if start == NULL:
        raise MemoryError
    try:
        if count < RELEASE_GIL_FROM:
            end = write_numbers(start, numbers.data.as_uints, count, in_pairs)
        else:
            with nogil:
                end = write_numbers(start, numbers.data.as_uints, count, in_pairs)
        return PyBytes_FromStringAndSize(start, end - start)
    finally:
        free(start)


cdef char* write_numbers(char* out, const uint32_t* values, size_t count, bint in_pairs) noexcept nogil:
    cdef size_t at
    out[0] = c"["
    out += 1
    for at in range(count):
        if in_pairs and not at & 1:
            out[0] = c"["
            out += 1
        out = write_number(out, values[at])
        if in_pairs and at & 1:
            out[0] = c"]"
            out += 1
        out[0] = c","
        out += 1
    (out - 1)[0] = c"]"
    return out

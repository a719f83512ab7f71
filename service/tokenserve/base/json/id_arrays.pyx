"""Writes an array of ids or offsets as JSON, without making a Python integer of each."""

from cpython cimport array
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

import array


cdef extern from * nogil:
    int lowest_bit "__builtin_ctzll"(unsigned long long mask)
    const uint64_t ASCII_ZEROS "0x3030303030303030ULL"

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
    if value >= 100000000:
        return write_long_number(out, value)
    cdef uint64_t digits = eight_digits(value)
    cdef int zeros = lowest_bit(digits | 1ULL << 56) >> 3  # The added bit keeps the last digit, so that 0 is "0".
    cdef uint64_t ascii = digits | ASCII_ZEROS, shifted = ascii >> 8 * zeros
    memcpy(out, &shifted, 8)
    return out + 8 - zeros


cdef char* write_long_number(char* out, uint32_t value) noexcept nogil:
    """For a number of nine or ten digits."""
    if value >= 1000000000:
        out[0] = c"0" + value // 1000000000
        out += 1
    out[0] = c"0" + value // 100000000 % 10
    cdef uint64_t ascii = eight_digits(value % 100000000) | ASCII_ZEROS
    memcpy(out + 1, &ascii, 8)
    return out + 9


cdef inline uint64_t eight_digits(uint32_t value) noexcept nogil:
    return four_digits[value // 10000] | <uint64_t>four_digits[value % 10000] << 32


def write_array(values, bint in_pairs=False):
    """Writes unsigned 32-bit numbers as a JSON array: b"[1,2,3,4]" or, with `in_pairs`, b"[[1,2],[3,4]]"."""
    cdef bint is_ready = isinstance(values, array.array) and values.typecode == "I"
    cdef array.array numbers = values if is_ready else array.array("I", values)
    cdef size_t count = len(numbers)
    cdef char* start = <char*>malloc(BYTES_PER_NUMBER * count + SPARE_BYTES)
    if start == NULL:
        raise MemoryError
    try:
        return PyBytes_FromStringAndSize(start, write_numbers(start, numbers.data.as_uints, count, in_pairs) - start)
    finally:
        free(start)


cdef char* write_numbers(char* out, const uint32_t* values, size_t count, bint in_pairs) noexcept:
    """Writes them as `write_array` does, and returns where they end."""
    out[0] = c"["
    out += 1
    if count < RELEASE_GIL_FROM:
        out = write_pairs(out, values, count) if in_pairs else write_singles(out, values, count)
    else:
        with nogil:
            out = write_pairs(out, values, count) if in_pairs else write_singles(out, values, count)
    out -= count > 0  # The last comma.
    out[0] = c"]"
    return out + 1


cdef char* write_singles(char* out, const uint32_t* values, size_t count) noexcept nogil:
    cdef size_t at
    for at in range(count):
        out = write_number(out, values[at])
        out[0] = c","
        out += 1
    return out


cdef char* write_pairs(char* out, const uint32_t* values, size_t count) noexcept nogil:
    cdef size_t at
    for at in range(count):
        if not at & 1:
            out[0] = c"["
            out += 1
        out = write_number(out, values[at])
        if at & 1:
            out[0] = c"]"
            out += 1
        out[0] = c","
        out += 1
    return out

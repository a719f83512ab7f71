"""JSON at the edge of the service: ids written without becoming Python integers, and a body's shape."""

from cpython cimport array
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memchr, memcpy

from .base.memory cimport checked_array
from .base.native cimport lowest_bit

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
    cdef array.array numbers = checked_array(values, "I")
    cdef size_t count = len(numbers)
    if not count:
        return b"[]"
    cdef char* start = <char*>malloc(12 * count + 16)
    cdef char* end
    if start == NULL:
        raise MemoryError
    try:
        if count < 4096:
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


def measure(bytes body not None):
    """Sizes up a JSON body without parsing it, so that one that would be too costly to parse can be refused.

    Returns how deep it nests, how many arrays, objects and strings it has together, and how many commas it has outside
    strings. For b'{"a":[1,2]}' that is (2, 3, 1).
    """
    cdef const uint8_t* at = body
    cdef const uint8_t* end = at + len(body)
    cdef Py_ssize_t depth = 0, deepest = 0, objects = 0, commas = 0
    with nogil:
        while at < end:
            if at[0] == c'"':
                at, objects = closing_quote(at + 1, end), objects + 1
            elif at[0] in b"[{":
                depth, objects = depth + 1, objects + 1
                deepest = max(deepest, depth)
            elif at[0] in b"]}":
                depth -= 1
            elif at[0] == c",":
                commas += 1
            at += 1
    return deepest, objects, commas


cdef inline const uint8_t* closing_quote(const uint8_t* at, const uint8_t* end) noexcept nogil:
    """Finds the quote that ends a string, or the last byte. A quote after an odd number of backslashes is escaped."""
    cdef size_t backslashes
    while True:
        at = <const uint8_t*>memchr(at, c'"', end - at)
        if at == NULL:
            return end - 1
        backslashes = 0
        while (at - backslashes - 1)[0] == c"\\":
            backslashes += 1
        if not backslashes & 1:
            return at
        at += 1

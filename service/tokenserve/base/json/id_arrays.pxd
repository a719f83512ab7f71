from libc.stdint cimport uint32_t

cdef enum:
    # `write_numbers` needs this much room for each number, and this much more.
    BYTES_PER_NUMBER = 12
    SPARE_BYTES = 16


cdef char* write_numbers(char* out, const uint32_t* values, size_t count, bint in_pairs) noexcept

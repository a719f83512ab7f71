from libc.stdint cimport uint8_t, uint64_t


cdef extern from "vector.h" nogil:
    bint HAS_VECTORS

    ctypedef struct ByteMasks:
        uint64_t upper, lower, digit, space, newline, whitespace, control, apostrophe, slash, lead, continuation

    ByteMasks classify_bytes(const uint8_t* data)
    int bytes_before(const uint8_t* data, int low, int high, int lead)

from libc.stdint cimport uint8_t, uint16_t, uint64_t


cdef extern from "vector.h" nogil:
    # Cython has no syntax for function attributes. A function that returns this type returns void, and is compiled
    # for the CPU's vector instructions. vector.h documents everything in this file.
    ctypedef void vector_void "VECTORIZED void"

    ctypedef struct ByteMasks:
        uint64_t upper, lower, digit, space, newline, whitespace, control, apostrophe, slash, lead, continuation

    ctypedef struct NibbleRows:
        uint8_t[32] rows

    const bint LOADS_STAY_IN_ORDER
    bint use_vectors()
    int lowest_bit_or_64(uint64_t mask)
    ByteMasks classify_bytes(const uint8_t* data)
    void decode_leads(const uint8_t* data, uint16_t* codes)
    uint64_t bytes_with(const uint8_t* data, int bits)
    uint64_t bytes_among(const uint8_t* data, const NibbleRows* members)
    size_t equal_halves(const void* keys, const void* key)
    size_t encode_eight(const uint16_t* codes, const uint8_t* packings, uint8_t* out)

"""A Python string as UTF-8. Python's own encoder needs the GIL, refuses surrogates, and keeps a copy."""

from libc.stdint cimport uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

from .memory cimport reserve
from .strings cimport read_code
from .utf8 cimport write_char
from .vector cimport avx2_void, encode_eight, use_vectors

cdef enum:
    BLOCK = 4096
    GROUP = 32

ctypedef fused Unit:
    uint8_t
    uint16_t
    uint32_t


cdef bint vectors = use_vectors()
cdef uint8_t[256 * 16] packings


cdef int fill_packings() except -1:
    for sizes in range(256):
        kept = [4 * char + byte for char in range(4) for byte in range(1 + (sizes >> 2 * char & 3).bit_count())]
        for at, source in enumerate(kept):
            packings[16 * sizes + at] = source
    return 0


fill_packings()


cdef Py_ssize_t to_utf8(const String* text, Buffer* buffer) except -1 nogil:
    cdef size_t stop, size = 0, at = 0
    cdef uint8_t* out
    cdef uint32_t code
    if text.ascii:
        memcpy(reserve(buffer, text.length), text.data, text.length)
        return text.length
    while at < text.length:
        stop = min(at + BLOCK, text.length)
        out = <uint8_t*>reserve(buffer, size + 4 * BLOCK) + size
        if vectors:
            write_groups_avx2(text, &at, stop, &out)
        else:
            write_groups(text, &at, stop, &out, False)
        stop = min(stop, at + GROUP)
        while at < stop:
            at += read_code(text, at, &code)
            out += write_char(out, code)
        size = out - <uint8_t*>buffer.data
    return size


cdef avx2_void write_groups_avx2(const String* text, size_t* at, size_t stop, uint8_t** out) noexcept nogil:
    write_groups(text, at, stop, out, True)


cdef inline void write_groups(
    const String* text, size_t* at, size_t stop, uint8_t** out, bint with_vectors
) noexcept nogil:
    """Stops at a group that has a surrogate or a character of four bytes."""
    if text.width == 1:
        write_groups_of(<const uint8_t*>text.data, at, stop, out, with_vectors)
    elif text.width == 2:
        write_groups_of(<const uint16_t*>text.data, at, stop, out, with_vectors)
    else:
        write_groups_of(<const uint32_t*>text.data, at, stop, out, with_vectors)


cdef inline void write_groups_of(
    const Unit* units, size_t* position, size_t stop, uint8_t** written, bint with_vectors
) noexcept nogil:
    # A group costs one unpredictable branch, where a character would cost one each.
    cdef size_t index, at = position[0]
    cdef uint8_t* out = written[0]
    cdef uint16_t[GROUP] codes
    cdef Unit seen
    while at + GROUP <= stop:
        seen = 0
        for index in range(GROUP):
            seen |= units[at + index]
        for index in range(GROUP):
            codes[index] = units[at + index]
        if seen < 0x80:
            for index in range(GROUP):
                out[index] = codes[index]
            out += GROUP
        elif seen >= 0x10000 or has_surrogate(codes):
            break
        elif with_vectors:
            for index in range(0, GROUP, 8):
                out += encode_eight(codes + index, packings, out)
        else:
            for index in range(GROUP):
                out += write_basic_char(out, codes[index])
        at += GROUP
    position[0], written[0] = at, out


cdef inline bint has_surrogate(const uint16_t* codes) noexcept nogil:
    cdef size_t index
    cdef uint16_t found = 0
    for index in range(GROUP):
        found |= codes[index] >> 11 == 0x1B
    return found


cdef inline size_t write_basic_char(uint8_t* out, uint32_t code) noexcept nogil:
    """Writes four bytes, of which up to three count, without a branch."""
    cdef uint32_t over_one = -<uint32_t>(code >= 0x80), over_two = -<uint32_t>(code >= 0x800)
    cdef uint32_t two = 0x80C0 | code >> 6 | (code & 0x3F) << 8
    cdef uint32_t three = 0x8080E0 | code >> 12 | (code << 2 & 0x3F00) | (code & 0x3F) << 16
    cdef uint32_t encoded = code ^ (code ^ two) & over_one ^ (two ^ three) & over_two
    memcpy(out, &encoded, 4)
    return <uint32_t>(1 - over_one - over_two)

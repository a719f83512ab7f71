"""A Python string as UTF-8. Python's own encoder needs the GIL, refuses surrogates, and keeps a copy."""

from libc.stdint cimport uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

from .memory cimport reserve
from .native cimport load64
from .strings cimport SURROGATE_PREFIX, UNCHECKED_UTF8, read_code
from .utf8 cimport valid_size, write_char
from .vector cimport encode_eight, use_vectors, vector_void

from tokenserve.errors import InvalidField

cdef enum:
    BLOCK = 4096  # Room in the output is reserved for this many characters at a time.
    GROUP = 32    # Characters are checked and encoded this many at a time.

ctypedef fused Unit:
    uint8_t
    uint16_t
    uint32_t


cdef bint vectors = use_vectors()
cdef uint8_t[256 * 16] packings


cdef int fill_packings() except -1:
    """Makes the 256 shuffles of encode_eight, which vector.h pictures. Each lists the bytes to keep, in order."""
    for sizes in range(256):
        size_bits = [sizes >> 2 * char & 0b11 for char in range(4)]
        kept = [4 * char + byte for char in range(4) for byte in range(1 + size_bits[char].bit_count())]
        for at, source in enumerate(kept):
            packings[16 * sizes + at] = source
    return 0


fill_packings()


cdef Py_ssize_t to_utf8(const String* text, Buffer* buffer) except -1 nogil:
    """Writes the text at the start of the buffer, and returns its size in bytes."""
    cdef size_t stop, size = 0, at = 0
    cdef uint8_t* out
    cdef uint32_t code
    if text.ascii:
        memcpy(reserve(buffer, text.length), text.data, text.length)
        return text.length
    if text.width == UNCHECKED_UTF8:
        # It is the copy that is checked, because the original's owner could change it afterwards.
        memcpy(reserve(buffer, text.length), text.data, text.length)
        return checked_size(<uint8_t*>buffer.data, text.length)
    while at < text.length:
        stop = min(at + BLOCK, text.length)
        out = <uint8_t*>reserve(buffer, size + 4 * BLOCK) + size
        if vectors:
            write_groups_vectorized(text, &at, stop, &out)
        else:
            write_groups(text, &at, stop, &out, False)
        # A group that could not be written at once, or the end of the block, goes one character at a time.
        stop = min(stop, at + GROUP)
        while at < stop:
            at += read_code(text, at, &code)
            out += write_char(out, code)
        size = out - <uint8_t*>buffer.data
    return size


cdef Py_ssize_t checked_size(const uint8_t* data, size_t size) except -1 nogil:
    """Returns the size if the bytes are valid UTF-8."""
    cdef size_t step, at = 0
    cdef bint is_ascii
    while at < size:
        is_ascii = at + 8 <= size and not load64(data + at) & 0x8080808080808080ULL
        step = 8 if is_ascii else valid_size(data + at, size - at)
        if not step:
            with gil:
                raise InvalidField(f"the text is not valid UTF-8 at byte {at:,}", param="text")
        at += step
    return size


cdef vector_void write_groups_vectorized(const String* text, size_t* at, size_t stop, uint8_t** out) noexcept nogil:
    write_groups(text, at, stop, out, True)


cdef inline void write_groups(
    const String* text, size_t* at, size_t stop, uint8_t** out, bint with_vectors
) noexcept nogil:
    """Encodes whole groups, and stops before one that has a surrogate or a character of four bytes."""
    if text.width == 1:
        write_groups_of(<const uint8_t*>text.data, at, stop, out, with_vectors)
    elif text.width == 2:
        write_groups_of(<const uint16_t*>text.data, at, stop, out, with_vectors)
    else:
        write_groups_of(<const uint32_t*>text.data, at, stop, out, with_vectors)


cdef inline void write_groups_of(
    const Unit* units, size_t* position, size_t stop, uint8_t** written, bint with_vectors
) noexcept nogil:
    # Choosing how to encode once for a group, and not for each character, saves mispredicted branches. `seen` is the
    # OR of the group's code points, so it is below a power of two exactly when all of them are.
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
        found |= codes[index] >> 11 == SURROGATE_PREFIX
    return found


cdef inline size_t write_basic_char(uint8_t* out, uint32_t code) noexcept nogil:
    """Encodes a code point below 0x10000 without a branch. Returns its size, but always writes four bytes.

    All three encodings are computed, with the first byte lowest. `over_one` and `over_two` are all ones (-1) or zero,
    and each XORs the shorter encoding out and the longer one in. For "é", 0xE9, only `over_one` is set and `two` is
    0xA9C3. So `encoded` is 0xE9 ^ (0xE9 ^ 0xA9C3) = 0xA9C3, and the size is 1 - (-1) - 0 = 2.
    """
    cdef uint32_t over_one = -<uint32_t>(code >= 0x80), over_two = -<uint32_t>(code >= 0x800)
    cdef uint32_t two = 0x80C0 | code >> 6 | (code & 0x3F) << 8
    cdef uint32_t three = 0x8080E0 | code >> 12 | (code << 2 & 0x3F00) | (code & 0x3F) << 16
    cdef uint32_t one_to_two = (code ^ two) & over_one, two_to_three = (two ^ three) & over_two
    cdef uint32_t encoded = code ^ one_to_two ^ two_to_three
    memcpy(out, &encoded, 4)
    return <uint32_t>(1 - over_one - over_two)

"""A Python string as UTF-8. Python's own encoder needs the GIL, refuses surrogates, and keeps a copy."""

from libc.stdint cimport uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

from .memory cimport reserve
from .strings cimport read_code
from .utf8 cimport write_char

cdef enum:
    BLOCK = 4096
    GROUP = 16

ctypedef fused Unit:
    uint8_t
    uint16_t
    uint32_t


cdef Py_ssize_t to_utf8(const String* text, Buffer* buffer) except -1 nogil:
    if text.ascii:
        memcpy(reserve(buffer, text.length), text.data, text.length)
        return text.length
    if text.width == 1:
        return transcode(text, <const uint8_t*>text.data, buffer)
    if text.width == 2:
        return transcode(text, <const uint16_t*>text.data, buffer)
    return transcode(text, <const uint32_t*>text.data, buffer)


cdef Py_ssize_t transcode(const String* text, const Unit* units, Buffer* buffer) except -1 nogil:
    cdef size_t stop, index, size = 0, at = 0
    cdef uint8_t* out
    cdef uint32_t code, seen
    while at < text.length:
        stop = min(at + BLOCK, text.length)
        out = <uint8_t*>reserve(buffer, size + 4 * BLOCK) + size
        while at + GROUP <= stop:
            # A group costs one unpredictable branch, where a character would cost one each.
            seen = 0
            for index in range(GROUP):
                seen |= units[at + index]
            if seen < 0x80:
                for index in range(GROUP):
                    out[index] = units[at + index]
                out += GROUP
            elif seen < 0x10000 and not has_surrogate(units + at):
                for index in range(GROUP):
                    out += write_basic_char(out, units[at + index])
            else:
                break
            at += GROUP
        stop = min(stop, at + GROUP)
        while at < stop:
            at += read_code(text, at, &code)
            out += write_char(out, code)
        size = out - <uint8_t*>buffer.data
    return size


cdef inline bint has_surrogate(const Unit* units) noexcept nogil:
    cdef size_t index
    cdef Unit found = 0
    for index in range(GROUP):
        found |= units[index] >> 11 == 0x1B
    return found


cdef inline size_t write_basic_char(uint8_t* out, uint32_t code) noexcept nogil:
    """Writes four bytes, of which up to three count, without a branch."""
    cdef uint32_t wide = -<uint32_t>(code >= 0x80), wider = -<uint32_t>(code >= 0x800)
    cdef uint32_t two = 0x80C0 | code >> 6 | (code & 0x3F) << 8
    cdef uint32_t three = 0x8080E0 | code >> 12 | (code << 2 & 0x3F00) | (code & 0x3F) << 16
    cdef uint32_t encoded = code ^ (code ^ two) & wide ^ (two ^ three) & wider
    memcpy(out, &encoded, 4)
    return <uint32_t>(1 - wide - wider)

# Python strings, read in place and without the GIL. The caller keeps the string alive.
#
# Python stores a string as units of 1, 2 or 4 bytes, one for each code point. Unlike UTF-8, it may hold surrogates:
#
#             15       10 9          0
#     high   [  110110   |  ten bits  ]     A high one and then a low one stand for 0x10000 plus their twenty bits.
#     low    [  110111   |  ten bits  ]     D83D DE00 is 0x10000 + (0x03D << 10 | 0x200), or U+1F600.
from cpython.unicode cimport PyUnicode_DATA, PyUnicode_GET_LENGTH, PyUnicode_KIND
from libc.stdint cimport uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

from .utf8 cimport REPLACEMENT


cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)
    uint32_t PyUnicode_MAX_CHAR_VALUE(object text)
    str PyUnicode_New(Py_ssize_t length, uint32_t highest)  # The caller must fill it before anyone else sees it.

cdef enum:
    SURROGATE_PREFIX = 0b11011
    HIGH_PREFIX = 0b110110
    LOW_PREFIX = 0b110111
    UNCHECKED_UTF8 = 0  # As a String's width, this marks bytes from outside Python. Only to_utf8 takes those.

ctypedef struct String:
    const void* data
    size_t length
    int width
    bint ascii


cdef inline String view_of(str text):
    return String(PyUnicode_DATA(text), PyUnicode_GET_LENGTH(text), PyUnicode_KIND(text), PyUnicode_IS_ASCII(text))


cdef inline uint32_t unit_at(const String* text, size_t at) noexcept nogil:
    if text.width == 1:
        return (<const uint8_t*>text.data)[at]
    return (<const uint16_t*>text.data)[at] if text.width == 2 else (<const uint32_t*>text.data)[at]


cdef inline void copy_units(const String* target, size_t start, const String* source) noexcept nogil:
    """Writes the source into a new string, from `start` on. Each of its units must fit the target's width."""
    cdef String units = source[0]
    cdef void* out = <uint8_t*>target.data + start * target.width
    cdef size_t at
    if target.width == units.width:
        memcpy(out, units.data, units.length * units.width)
    elif target.width == 1:
        for at in range(units.length):
            (<uint8_t*>out)[at] = unit_at(&units, at)
    elif target.width == 2:
        for at in range(units.length):
            (<uint16_t*>out)[at] = unit_at(&units, at)
    else:
        for at in range(units.length):
            (<uint32_t*>out)[at] = unit_at(&units, at)


cdef inline bint starts_pair(const String* text, size_t at) noexcept nogil:
    return unit_at(text, at) >> 10 == HIGH_PREFIX and at + 1 < text.length and unit_at(text, at + 1) >> 10 == LOW_PREFIX


cdef inline size_t read_code(const String* text, size_t at, uint32_t* code) noexcept nogil:
    """Reads one character, and returns how many units it took. A lone surrogate is read as U+FFFD."""
    code[0] = unit_at(text, at)
    if code[0] >> 11 != SURROGATE_PREFIX:
        return 1
    if starts_pair(text, at):
        code[0] = 0x10000 + ((code[0] & 0x3FF) << 10 | (unit_at(text, at + 1) & 0x3FF))
        return 2
    code[0] = REPLACEMENT
    return 1

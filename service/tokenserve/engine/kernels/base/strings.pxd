# Python strings, read in place and without the GIL. The caller keeps the string alive.
from cpython.unicode cimport PyUnicode_DATA, PyUnicode_GET_LENGTH, PyUnicode_KIND
from libc.stdint cimport uint8_t, uint16_t, uint32_t

from .utf8 cimport REPLACEMENT


cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)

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


cdef inline bint starts_pair(const String* text, size_t at) noexcept nogil:
    return unit_at(text, at) >> 10 == 0x36 and at + 1 < text.length and unit_at(text, at + 1) >> 10 == 0x37


cdef inline size_t read_code(const String* text, size_t at, uint32_t* code) noexcept nogil:
    """Joins a surrogate pair, and makes a lone surrogate U+FFFD. Returns how many units it read."""
    code[0] = unit_at(text, at)
    if code[0] >> 11 != 0x1B:
        return 1
    if starts_pair(text, at):
        code[0] = 0x10000 + ((code[0] & 0x3FF) << 10 | (unit_at(text, at + 1) & 0x3FF))
        return 2
    code[0] = REPLACEMENT
    return 1

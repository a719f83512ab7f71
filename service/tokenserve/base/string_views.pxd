# Python strings, read in place and without the GIL. The caller keeps the string alive.
#
# Python stores a string as units of 1, 2 or 4 bytes, one for each code point.
from cpython.unicode cimport PyUnicode_DATA, PyUnicode_GET_LENGTH, PyUnicode_KIND
from libc.stdint cimport uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy


cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)
    uint32_t PyUnicode_MAX_CHAR_VALUE(object text)
    str PyUnicode_New(Py_ssize_t length, uint32_t highest)  # The caller must fill it before anyone else sees it.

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

"""Joins long strings without the GIL, which str.join would hold for the whole copy."""

from libc.stdint cimport uint32_t

from .base.memory cimport BULK, Buffer, release, reserve
from .base.strings cimport PyUnicode_MAX_CHAR_VALUE, PyUnicode_New, String, copy_units, view_of


def concatenate(list parts not None):
    """What "".join(parts) gives. No other thread may change the list meanwhile."""
    cdef size_t length = 0
    cdef uint32_t highest = 0
    cdef str part
    for part in parts:
        length += len(part)
        highest = max(highest, PyUnicode_MAX_CHAR_VALUE(part))
    if length < BULK or len(parts) == 1:
        return "".join(parts)
    cdef str joined = PyUnicode_New(length, highest)
    fill(view_of(joined), parts)
    return joined


cdef int fill(String target, list parts) except -1:
    cdef size_t index, at = 0, count = len(parts)
    cdef Buffer memory = Buffer(NULL, 0)
    cdef String* views = <String*>reserve(&memory, count * sizeof(String))
    try:
        for index in range(count):
            views[index] = view_of(parts[index])
        with nogil:
            for index in range(count):
                copy_units(&target, at, &views[index])
                at += views[index].length
    finally:
        release(&memory)
    return 0

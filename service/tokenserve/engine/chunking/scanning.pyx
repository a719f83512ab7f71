"""The loops of chunking that run for every line or token."""

from cpython.unicode cimport PyUnicode_DATA, PyUnicode_FindChar, PyUnicode_KIND, PyUnicode_READ
from libc.stdint cimport uint32_t

cdef Py_ssize_t LONGEST_PREFIX = 11  # Of a fence: an indent, and a list's marker.


cdef class Positions:
    """Positions in a text, in rising order."""

    cdef const uint32_t[:] _values

    def __cinit__(self, const uint32_t[:] values):
        self._values = values

    def count_up_to(self, Py_ssize_t point):
        """What `bisect_right` gives."""
        cdef Py_ssize_t low = 0, high = self._values.shape[0], middle
        while low < high:
            middle = (low + high) // 2
            if self._values[middle] <= point:
                low = middle + 1
            else:
                high = middle
        return low


def possible_marks(str text not None, Py_ssize_t low, Py_ssize_t high):
    """The starts of the lines that may be headings, underlines or fences, after the breaks from `low` up to `high`."""
    cdef Py_ssize_t length = len(text), at
    cdef int kind = PyUnicode_KIND(text)
    cdef void* data = PyUnicode_DATA(text)
    cdef Py_UCS4 first
    starts = []
    while 0 < (low := PyUnicode_FindChar(text, 10, low, high, 1) + 1) < length - 1:
        first, at = PyUnicode_READ(kind, data, low), low
        if first == "#" or first in "=-" and PyUnicode_READ(kind, data, low + 1) == first:
            starts.append(low)
            continue
        while at < min(low + LONGEST_PREFIX, length - 2) and first in " -*+.)0123456789":
            at += 1
            first = PyUnicode_READ(kind, data, at)
        if first in "`~" and PyUnicode_READ(kind, data, at + 1) == first:
            starts.append(low)
    return starts

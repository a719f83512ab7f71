cimport cython

from .budget cimport Budget

cdef enum:
    SLICE_CHARS = 16384  # Any one step over a text of this length is quick, and every budget allows it.


@cython.no_gc
cdef class TextBuffer:
    cdef Budget budget
    cdef list _parts
    cdef list _chunks  # Earlier parts, joined. It is None until there are many.
    cdef Py_ssize_t _chars  # This text's part of the budget's `held_chars`.
    cdef Py_ssize_t _chars_in_chunks

    cdef int write(self, str part) except -1
    cdef str finish(self)


cdef str joined(parts, Py_ssize_t chars)

cimport cython

from tokenserve.base.budget cimport Budget
from tokenserve.engine.chunking.breaks cimport Breaks


cdef class Spans:
    cdef readonly object starts, ends

    cpdef add(self, start, end)

    @cython.locals(index=Py_ssize_t)
    cpdef tuple around(self, point)


cdef class Outline:
    cdef str _text
    cdef Budget _budget
    cdef readonly Spans headings, fences

    @cython.locals(low=Py_ssize_t, found=Py_ssize_t)
    cdef str _line_before(self, Py_ssize_t start)
    cdef bint _is_in_comment_block(self, Py_ssize_t start, Py_ssize_t end) except -1
    cdef _title_above(self, Py_ssize_t start, str line)
    cdef _add_heading(self, start, end)


cdef class Sections(Breaks):
    cdef object _starts

    cpdef first(self, str text, Py_ssize_t low, Py_ssize_t high, Budget budget)
    cpdef last(self, str text, Py_ssize_t low, Py_ssize_t high, Budget budget)


cdef class Blocks(Breaks):
    cdef Spans _fences

    cpdef first(self, str text, Py_ssize_t low, Py_ssize_t high, Budget budget)
    cpdef last(self, str text, Py_ssize_t low, Py_ssize_t high, Budget budget)

cimport cython

from tokenserve.base.budget cimport Budget
from tokenserve.engine.chunking.breaks cimport Breaks
from tokenserve.engine.chunking.outline cimport Spans


cdef class Chunker:
    cdef object _source, _token_ends, _max_tokens
    cdef str _text
    cdef Budget _budget
    cdef Spans _headings
    cdef tuple _levels
    cdef Py_ssize_t _overlap, _room, _last_content

    cdef _chunk(self, Py_ssize_t start, Py_ssize_t done, Py_ssize_t content)

    @cython.locals(low=Py_ssize_t, has_overlap=bint)
    cdef _end(self, Py_ssize_t start, Py_ssize_t done, Py_ssize_t content, Py_ssize_t reach)

    @cython.locals(first=Py_ssize_t, room=double, kind=Breaks, least_chunk=double, fullness=double)
    cdef _largest_break(self, Py_ssize_t done, Py_ssize_t low, Py_ssize_t reach)
    cdef bint _fits_whole(self, Breaks kind, point, Py_ssize_t reach) except -1
    cdef bint _has_break(self, Breaks kind, Py_ssize_t low, Py_ssize_t high) except -1
    cdef bint _is_blank_after(self, Py_ssize_t point) except -1
    cdef Py_ssize_t _token_at(self, point) except -1

    @cython.locals(index=Py_ssize_t)
    cdef Py_ssize_t _after(self, point, Py_ssize_t tokens) except -1

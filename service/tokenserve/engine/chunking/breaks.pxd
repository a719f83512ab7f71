cimport cython

from tokenserve.base.budget cimport Budget


cdef class Breaks:
    cpdef first(self, str text, Py_ssize_t low, Py_ssize_t high, Budget budget)
    cpdef last(self, str text, Py_ssize_t low, Py_ssize_t high, Budget budget)


cdef class Matches(Breaks):
    cdef object _first, _last
    cdef Py_ssize_t _longest

    @cython.locals(stop=Py_ssize_t, at=Py_ssize_t)
    cpdef first(self, str text, Py_ssize_t low, Py_ssize_t high, Budget budget)

    @cython.locals(stop=Py_ssize_t)
    cpdef last(self, str text, Py_ssize_t low, Py_ssize_t high, Budget budget)


cdef class Content(Matches):
    cpdef first(self, str text, Py_ssize_t low, Py_ssize_t high, Budget budget)

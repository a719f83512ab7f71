cimport cython

from tokenserve.base.json.scanner cimport measure


cdef Py_ssize_t PIECE_VALUES, DIGITS_PAST_64_BITS
cdef object _loads

cpdef read_body(body, limits, exact_fields)


@cython.locals(depth=Py_ssize_t, objects=Py_ssize_t, commas=Py_ssize_t, digits=Py_ssize_t, limit=cython.longlong)
cdef _parsed(body, limits, exact_fields)

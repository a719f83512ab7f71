cimport cython

cdef Py_ssize_t PREFIX_BYTES


cdef class MessageReader:
    cdef public object buffer
    cdef readonly bint is_compressed
    cdef readonly Py_ssize_t awaited_bytes
    cdef Py_ssize_t _limit

    cpdef feed(self, bytes data)

    @cython.locals(prefix=bytes, at=Py_ssize_t, flag=int, size=Py_ssize_t, end=Py_ssize_t)
    cpdef take(self)

    cdef _growable(self)


cpdef double timeout_seconds(bytes header) except -1

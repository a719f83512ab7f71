from tokenserve.http.exchange cimport Exchange


cdef class Writer:
    cdef public bint is_blocked
    cdef public object unsent
    cdef object _transport
    cdef Py_ssize_t _sent_early

    cpdef start(self, Exchange exchange, tuple reply)

from tokenserve.serving.http.request cimport HttpRequest
from tokenserve.serving.http.protocol.write_batcher cimport WriteBatcher


cdef class ResponseWriter:
    cdef public bint is_blocked
    cdef public object unsent
    cdef object _transport
    cdef WriteBatcher _batcher
    cdef bytes _held
    cdef Py_ssize_t _sent_early, _written

    cpdef start(self, HttpRequest request, tuple reply, bint may_hold)
    cpdef write(self, bytes data)
    cpdef flush(self)

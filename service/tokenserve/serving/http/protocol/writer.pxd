from tokenserve.serving.http.protocol.exchange cimport Exchange
from tokenserve.serving.http.protocol.outbox cimport Outbox


cdef class Writer:
    cdef public bint is_blocked
    cdef public object unsent
    cdef object _transport
    cdef Outbox _outbox
    cdef bytes _held
    cdef Py_ssize_t _sent_early, _written

    cpdef start(self, Exchange exchange, tuple reply, bint may_hold)
    cpdef write(self, bytes data)
    cpdef flush(self)

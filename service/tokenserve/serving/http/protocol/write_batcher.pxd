cimport cython


cdef class Sender:
    cpdef flush(self)


cdef class WriteBatcher:
    cdef list _senders
    cdef double _due
    cdef bint _is_scheduled

    cpdef hold(self, Sender sender)
    cpdef send_if_due(self, double now)

    @cython.locals(sender=Sender)
    cdef _send_all(self)

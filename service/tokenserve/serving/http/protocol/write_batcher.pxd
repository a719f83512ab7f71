cdef class WriteBatcher:
    cdef list _senders
    cdef double _due
    cdef bint _is_scheduled

    cpdef hold(self, send)
    cpdef send_if_due(self, double now)
    cdef _send_all(self)

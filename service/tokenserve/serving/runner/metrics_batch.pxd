cdef double SHORTEST


cdef class MetricsBatch:
    cdef readonly Py_ssize_t requests
    cdef Py_ssize_t _tokens, _body_bytes, _shortest
    cdef double _seconds
    cdef list _by_duration
    cdef tuple _metrics

    cpdef add(self, double seconds, Py_ssize_t tokens, Py_ssize_t body_bytes)
    cpdef publish(self)
    cdef _clear(self)

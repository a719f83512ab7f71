cdef class Deadline:
    cdef readonly double since
    cdef double _due, _timer_due
    cdef object _loop, _expire, _timer

    cpdef set(self, double seconds)

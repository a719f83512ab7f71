cdef class Deadline:
    cdef double _due, _timer_due
    cdef object _turns, _loop, _time, _expire, _timer

    cpdef set(self, double seconds)

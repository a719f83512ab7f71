cdef class Meter:
    cdef readonly Py_ssize_t max_chars
    cdef Py_ssize_t _ceiling  # The most characters that a text may have on its way to the prompt.
    cdef Py_ssize_t _held  # The characters in all the unfinished texts of macros, blocks and filters.
    cdef unsigned int _ticks
    cdef double _next_check  # When check_time is next due, on the monotonic clock. It is 0 until that is first read.

    cpdef int tick(self) except -1
    cpdef int allow(self, Py_ssize_t chars) except -1


cpdef Meter current_meter()
cdef object activate(Meter meter)
cdef int deactivate(object token) except -1

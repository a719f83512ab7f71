cdef class Reservation:
    cdef public Py_ssize_t bytes, moved
    cdef public object evict
    cdef public double slow_after

    cpdef note_progress(self, Py_ssize_t moved)

cdef class Share:
    cdef public Py_ssize_t bytes, moved
    cdef public object give_way
    cdef public double slow_after

    cpdef note_progress(self, Py_ssize_t moved)

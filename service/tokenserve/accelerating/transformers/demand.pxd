cimport cython


cdef class EncodingDemand:
    cdef int _streak, _calls_to_skip
    cdef bint _was_asked

    cpdef note_request(self)
    cpdef bint skips(self, list texts) except -1


@cython.locals(total=Py_ssize_t)
cdef _length_of(list texts)

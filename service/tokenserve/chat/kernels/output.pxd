from .meter cimport Meter


cdef class Output:
    cdef Meter meter
    cdef list _parts
    cdef list _chunks  # Earlier parts, joined. It is None until there are many.
    cdef Py_ssize_t _chars  # This text's share of what the meter holds.
    cdef Py_ssize_t _chars_in_chunks

    cdef int write(self, str part) except -1
    cdef int write_repr(self, object value) except -1
    cdef int write_quoted(self, str text) except -1
    cdef str finish(self)


cdef Output new_output(Meter meter)
cpdef str text_of(object value)

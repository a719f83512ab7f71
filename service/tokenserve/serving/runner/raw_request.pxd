from tokenserve.serving.runner.request_state cimport RequestState


cdef class RawRequest:
    cdef public RequestState state
    cdef public bytes url
    cdef public object operation, body

    cpdef bint may_be_compressed(self) except -1
    cpdef read(self)
    cpdef serialize(self, result)
    cpdef reply(self, body)

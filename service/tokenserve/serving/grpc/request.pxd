from tokenserve.serving.runner.raw_request cimport RawRequest


cdef class GrpcRequest(RawRequest):
    cdef object _method, _inflater

    cdef take(self, message, inflater)
    cpdef bint may_be_compressed(self) except -1
    cpdef read(self)
    cpdef serialize(self, result)
    cpdef reply(self, body)


cdef class DecodeStreamRequest(GrpcRequest):
    cdef object _step
    cdef bytes _before_text

    cpdef read(self)
    cpdef serialize(self, result)

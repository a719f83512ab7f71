from tokenserve.serving.grpc.call cimport Call
from tokenserve.serving.grpc.request cimport GrpcRequest
from tokenserve.serving.runner.request_state cimport RequestState
from tokenserve.serving.runner.runner cimport Runner


cdef class TokenizerCall(Call):
    cdef Runner _runner
    cdef RequestState _state
    cdef GrpcRequest _raw

    cpdef on_start(self)
    cpdef on_request(self, message)
    cpdef list on_end(self, error)
    cdef on_reply(self, bytes reply)
    cdef _answer(self)


cdef class DecodeStreamCall(TokenizerCall):
    cdef bint _has_no_messages

    cpdef on_start(self)
    cpdef on_message(self, message)
    cpdef on_last_message(self)
    cdef on_reply(self, bytes reply)

from tokenserve.serving.operations.context cimport RequestContext
from tokenserve.serving.runner.reservation cimport Reservation


cdef str _process
cdef long long _last_number
cdef Py_ssize_t LARGEST_KEPT_BYTES


cdef class RequestState(RequestContext):
    cdef readonly double started
    cdef public str route, vocabulary, client
    cdef readonly dict headers
    cdef public bytes method, url
    cdef public Py_ssize_t body_bytes, work_bytes
    cdef public Reservation reservation
    cdef public object error, asked_model, job

    cpdef note_arrival(self, bytes address, body)


cpdef str request_id(bytes offered)

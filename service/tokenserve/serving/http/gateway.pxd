from tokenserve.serving.http.protocol.exchange cimport Exchange
from tokenserve.serving.http.protocol.outbox cimport Outbox
from tokenserve.serving.runner.runner cimport Runner


cdef class Gateway:
    cdef readonly Runner runner
    cdef readonly Outbox outbox
    cdef object _app, _max_body_bytes, _cors
    cdef frozenset _open_paths
    cdef str _root_path
    cdef dict _posts
    cdef list _patterned, _paths

    cpdef screen(self, Exchange exchange)
    cpdef answer(self, Exchange exchange)
    cdef _check_head(self, Exchange exchange)


cdef bint _may_be_packed(Exchange exchange) except -1

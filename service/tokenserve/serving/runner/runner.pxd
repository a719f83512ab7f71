from tokenserve.serving.cache.tiers cimport Cache
from tokenserve.serving.runner.admission cimport Admission
from tokenserve.serving.runner.call cimport Call
from tokenserve.serving.runner.metrics cimport Metrics


cdef class Runner:
    cdef readonly object settings, resolver, workspace, lanes, memory, draining
    cdef readonly Metrics metrics
    cdef readonly Admission admission
    cdef readonly Cache cache
    cdef Py_ssize_t _quick_text_bytes
    cdef bint _logs_every_call
    cdef public object catch_up
    cdef object _watching, _tracer

    cpdef Call begin(self, dict headers)
    cpdef run_now(self, Call call, operation, request)
    cpdef finish(self, Call call, status)
    cdef _effort(self, Call call, model, request)

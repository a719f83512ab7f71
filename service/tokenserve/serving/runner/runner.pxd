from tokenserve.serving.cache.tiers cimport Cache
from tokenserve.serving.runner.admission cimport Admission
from tokenserve.serving.runner.request_state cimport RequestState
from tokenserve.serving.runner.metrics cimport Metrics


cdef class Runner:
    cdef readonly object settings, resolver, memory_pool, thread_pools, memory_monitor, draining
    cdef readonly Metrics metrics
    cdef readonly Admission admission
    cdef readonly Cache cache
    cdef Py_ssize_t _inline_text_bytes
    cdef bint _logs_every_request
    cdef public object catch_up
    cdef object _watching, _tracer

    cpdef RequestState begin(self, dict headers)
    cpdef run_now(self, RequestState state, operation, request)
    cpdef finish(self, RequestState state, status)
    cdef _estimated_work(self, RequestState state, model, request)

cimport cython

from tokenserve.serving.cache.tiers cimport Cache
from tokenserve.serving.runner.admission cimport Admission
from tokenserve.serving.runner.request_state cimport RequestState
from tokenserve.serving.runner.metrics cimport Metrics
from tokenserve.serving.runner.raw_request cimport RawRequest


cdef Py_ssize_t MAX_INLINE_WORK


cdef class Runner:
    cdef readonly object resolver, settings, memory_pool, thread_pools, memory_monitor, draining, endings
    cdef readonly Metrics metrics
    cdef readonly Admission admission
    cdef readonly Cache cache
    cdef object _inline_text_bytes
    cdef bint _logs_every_request
    cdef public object catch_up
    cdef object _monitoring, _tracer, _downloader, _loop_priority

    cpdef RequestState begin(self, dict headers)

    @cython.locals(state=RequestState)
    cpdef answer(self, RawRequest raw)

    cpdef finish(self, RequestState state, status)

    @cython.locals(tokens=Py_ssize_t)
    cdef _run_inline(self, RequestState state, operation, request)

    cdef _estimated_work(self, RequestState state, model, request)

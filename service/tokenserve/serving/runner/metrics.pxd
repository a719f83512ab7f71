cimport cython

from tokenserve.serving.cache.local_tier cimport LocalTier
from tokenserve.serving.runner.request_state cimport RequestState
from tokenserve.serving.runner.metrics_batch cimport MetricsBatch


cdef class Metrics:
    cdef readonly object requests_in_flight, bytes_in_flight, refusals, breaker_open
    cdef object _collectors, _requests, _errors, _seconds, _tokens, _bytes, _cache_bytes, _lookups, _writes
    cdef object _counters
    cdef LocalTier _local
    cdef dict _batches
    cdef tuple _last_labels
    cdef MetricsBatch _last_batch
    cdef list _unpublished
    cdef bint _is_pausing

    @cython.locals(batch=MetricsBatch)
    cpdef observe(self, RequestState state, status, double seconds)

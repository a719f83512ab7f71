cimport cython

from tokenserve.serving.cache.local cimport LocalTier
from tokenserve.serving.runner.call cimport Call
from tokenserve.serving.runner.tally cimport Tally


cdef class Metrics:
    cdef readonly object requests_in_flight, bytes_in_flight, refusals, breaker_open
    cdef object _collectors, _requests, _errors, _seconds, _tokens, _bytes, _cache_bytes, _lookups, _writes
    cdef object _board
    cdef LocalTier _local
    cdef dict _tallies
    cdef list _unpublished
    cdef bint _is_pausing

    @cython.locals(tally=Tally)
    cpdef observe(self, Call call, status, double seconds)

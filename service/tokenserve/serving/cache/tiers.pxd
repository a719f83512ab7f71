cimport cython

from tokenserve.serving.cache.repeat_filter cimport RepeatFilter
from tokenserve.serving.cache.local_tier cimport LocalTier, local_key


cdef class Lookup:
    cdef readonly tuple scope
    cdef readonly object subjects
    cdef public list values
    cdef public str source
    cdef public Py_ssize_t chars
    cdef public dict local_keys, redis_keys, redis_entries
    cdef public bint has_joined


cdef class Cache:
    cdef readonly object policy, redis, smallest_request
    cdef readonly LocalTier local
    cdef RepeatFilter _repeat_filter
    cdef object _observer
    cdef dict _flights

    @cython.locals(chosen=list, index=Py_ssize_t, subject=tuple, chars=Py_ssize_t)
    cpdef list worth_looking_up(self, subjects, Py_ssize_t local_from, redis_from)

    @cython.locals(lookup=Lookup)
    cpdef Lookup look_up(self, tuple scope, subjects, list chosen, redis_from)

    cpdef list values(self, Lookup lookup, compute)
    cdef bint _suits_redis(self, Py_ssize_t chars, redis_from) except -1
    cdef bint _admits(self, text) except -1
    cdef _compute(self, Lookup lookup, compute)


cdef Py_ssize_t _chars_in(tuple subject) except -1

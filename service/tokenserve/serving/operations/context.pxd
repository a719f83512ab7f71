from tokenserve.serving.cache.tiers cimport Cache, Lookup


cdef class RequestContext:
    cdef readonly object resolver, settings
    cdef readonly Cache cache
    cdef readonly str id
    cdef public Py_ssize_t size, tokens
    cdef public bint outgrew_limit
    cdef public tuple as_sent
    cdef public object budget
    cdef public Lookup lookup

    cdef open(self, resolver, settings, Cache cache, str id)
    cpdef check_batch(self, Py_ssize_t items, str param)

from tokenserve.serving.cache.tiers cimport Cache, Lookup


cdef class RequestContext:
    cdef readonly object resolver, settings
    cdef readonly Cache cache
    cdef readonly str id
    cdef public Py_ssize_t size, text_limit, tokens
    cdef public tuple as_sent
    cdef public object clock
    cdef public Lookup lookup

    cpdef budget(self, max_tokens=*)
    cpdef check_batch(self, Py_ssize_t items, str param)

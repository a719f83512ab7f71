cimport cython

from tokenserve.serving.cache.local_tier cimport sample_of


cdef Py_ssize_t SLOTS
cdef double SECONDS_PER_MISS, SECONDS_PER_CHAR, SHARE_OF_TIME, MOST_SAVED_SECONDS


cdef class RepeatFilter:
    cdef unsigned int[16384] _seen
    cdef double _saved_seconds, _saved_until

    @cython.locals(hashed=cython.longlong, mark=cython.uint, slot=Py_ssize_t, now=double, saved=double, can_pay=bint)
    cpdef bint admits(self, text) except -1

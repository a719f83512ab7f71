cimport cython


cdef Py_ssize_t WHOLE_UP_TO

cpdef local_key(scope, tuple subject)
cpdef sample_of(text)


cdef class Entry:
    cdef tuple subject
    cdef object value
    cdef double expires
    cdef Py_ssize_t size


cdef class LocalTier:
    cdef readonly Py_ssize_t size
    cdef Py_ssize_t _hits, _misses
    cdef object _max_bytes, _largest_entry, _entries, _lock
    cdef double _lifetime

    @cython.locals(entry=Entry)
    cpdef get(self, key, tuple subject)

    @cython.locals(entry=Entry, replaced=Entry, oldest=Entry)
    cpdef put(self, key, tuple subject, value)

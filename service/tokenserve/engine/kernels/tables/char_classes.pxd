from libc.stdint cimport uint16_t

from ..base.memory cimport Pages


cdef class CharClasses:
    cdef Pages _pages
    cdef uint16_t* of  # Indexed by code point.
    cdef uint16_t highest

from libc.stdint cimport uint32_t


cdef object int_of(uint32_t id)
cdef list list_of(const uint32_t* ids, size_t count)

from tokenserve.base.budget cimport Budget


cdef class ChargedFile:
    cdef readonly object data
    cdef readonly str param
    cdef readonly Budget budget
    cdef object _size, _position, _parsed, _most_parsed

    cpdef read(self, size=*)
    cpdef charge_read(self, work)


cdef class JpegFile(ChargedFile):
    cdef readonly list app1

    cpdef read(self, size=*)

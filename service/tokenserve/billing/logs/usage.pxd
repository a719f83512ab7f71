cimport cython


cdef class UsageFields:
    cdef readonly object adds, repeats, free, meanings
    cdef dict _adds, _repeats
    cdef list _free

    cpdef read(self, dict given)

    @cython.locals(adding=list, repeating=list, adds_to=list, usage=dict)
    cpdef read_flat(self, dict values)


cpdef dict flattened(dict given)
cdef _gather(dict given, str prefix, dict values, int depth)
cpdef checked(dict usage, tuple unknown=*)
cdef _check_parts(dict usage)
cdef _count_in(value, path)

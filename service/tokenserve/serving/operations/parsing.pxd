cpdef dict json_object(body, settings)
cdef _parsed(body, settings)

cpdef read_body(body, limits, exact_fields)
cdef _parsed(body, limits, exact_fields)

cimport cython


cdef class KeyRoles:
    cdef readonly dict by_role
    cdef readonly tuple usage, model, prompt, packed, tier, batch, requests, cost, signs_of_no_charge
    cdef readonly tuple usage_columns, others
    cdef readonly bint has_usage, has_dots


cdef class LogObject:
    cdef readonly dict fields
    cdef readonly str key
    cdef readonly KeyRoles roles


@cython.locals(path=tuple, holder=LogObject)
cpdef list paths_in(LogObject record)
cpdef dict columns_of(LogObject row)


@cython.locals(part=LogObject)
cpdef tuple first_in(tuple parts, str role)
cpdef first_text_in(tuple parts, str role)

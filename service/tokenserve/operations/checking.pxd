cimport cython


cdef dict _remembered
cdef object _new_object, _set_attribute


@cython.locals(known=tuple, values=dict, given=set)
cpdef checked(schema, dict fields)

@cython.locals(name=str)
cdef tuple _options_key(schema, dict fields, str text_field)

cimport cython


cdef dict _remembered
cdef Py_ssize_t MOST_FIELDS, LONGEST_OPTION


cpdef checked(schema, dict fields)


@cython.locals(name=str)
cdef tuple _options_key(schema, dict fields, str text_field)

cimport cython


@cython.locals(fields=dict)
cpdef read_chat_completion(request)

cdef _optional(dict fields, str name, kind)
cdef bint _has_only_objects(items) except -1
cdef _template_arguments(dict fields)

from tokenserve.base.string_views cimport String

from .memory cimport Buffer


cdef Py_ssize_t to_utf8(const String* text, Buffer* buffer) except -1 nogil

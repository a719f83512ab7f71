from .memory cimport Buffer
from .strings cimport String


cdef Py_ssize_t to_utf8(const String* text, Buffer* buffer) except -1 nogil

from tokenserve.serving.http.request cimport HttpRequest


cdef class RequestReader:
    cdef readonly object arrived
    cdef readonly HttpRequest current
    cdef readonly bint in_message, is_broken
    cdef readonly Py_ssize_t bytes_since_body
    cdef object _parser

    cpdef Py_ssize_t feed(self, bytes data) except -1
    cpdef forget(self, HttpRequest answered)
    cpdef on_url(self, bytes part)
    cpdef on_header(self, bytes name, bytes value)
    cpdef on_body(self, bytes part)

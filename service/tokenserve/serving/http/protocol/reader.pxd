cimport cython

from tokenserve.serving.http.protocol.heads cimport KnownHead, known_head
from tokenserve.serving.http.request cimport HttpRequest


cdef HttpRequest NO_REQUEST


cdef class RequestReader:
    cdef readonly list arrived
    cdef readonly HttpRequest current
    cdef readonly bint in_message, is_broken
    cdef readonly Py_ssize_t bytes_since_body
    cdef object _parser
    cdef KnownHead _known_head
    cdef Py_ssize_t _body_left

    @cython.locals(at=Py_ssize_t, size=Py_ssize_t)
    cpdef Py_ssize_t feed(self, bytes data) except -1

    @cython.locals(head=KnownHead, request=HttpRequest)
    cdef bint _take_known_head(self, bytes data, Py_ssize_t start) except -1

    @cython.locals(end=Py_ssize_t)
    cdef Py_ssize_t _take_body(self, bytes data, Py_ssize_t start) except -1

    @cython.locals(first=HttpRequest, earlier=Py_ssize_t, is_at_start=bint)
    cdef Py_ssize_t _parse(self, bytes data) except -1

    cpdef forget(self, HttpRequest answered)
    cpdef on_url(self, bytes part)
    cpdef on_header(self, bytes name, bytes value)
    cpdef on_body(self, bytes part)
    cpdef on_message_complete(self)

cimport cython

from tokenserve.serving.http.json_writer cimport write_json
from tokenserve.serving.operations.parsing cimport json_object
from tokenserve.serving.runner.raw_request cimport RawRequest


cdef dict HEADERS_BY_CACHE_SOURCE
cdef object GZIP_START, NO_PATH_PARAMS


cdef class HttpRequest(RawRequest):
    cdef public bytes method, query, cors_lines
    cdef readonly dict headers
    cdef public object path_params, route, error_shape, refusal
    cdef public str path
    cdef public Py_ssize_t head_bytes
    cdef public bint keep_alive, has_head, is_whole, is_prechecked, wants_body

    cpdef bint may_be_compressed(self) except -1
    cpdef read(self)

    @cython.locals(fields=dict)
    cpdef dict json_fields(self)

    cpdef serialize(self, result)
    cpdef reply(self, body)

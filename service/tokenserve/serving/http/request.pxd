from tokenserve.serving.runner.request_state cimport RequestState


cdef class HttpRequest:
    cdef public bytes method, url, query, cors_lines
    cdef readonly dict headers
    cdef public object body, path_params, route, error_shape, refusal
    cdef public str path
    cdef public Py_ssize_t head_bytes
    cdef public bint keep_alive, has_head, is_whole, is_prechecked, wants_body
    cdef public RequestState state

from tokenserve.serving.runner.call cimport Call


cdef class Exchange:
    cdef public bytes method, url, query, cors_lines
    cdef readonly dict headers
    cdef public object body, path_params, route, error_shape, refusal
    cdef public str path
    cdef public Py_ssize_t head_bytes
    cdef public bint keep_alive, has_head, is_whole, is_screened, wants_body
    cdef public Call call

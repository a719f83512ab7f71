cimport cython

from tokenserve.serving.http.request cimport HttpRequest
from tokenserve.serving.runner.runner cimport Runner


cdef class Post:
    cdef readonly object route, operation, error_shape
    cdef readonly str name


cdef class Dispatcher:
    cdef readonly Runner runner
    cdef public bint is_stopping
    cdef object _app, _cors
    cdef Py_ssize_t _max_body_bytes
    cdef frozenset _open_paths
    cdef str _root_path
    cdef dict _posts
    cdef list _patterned, _paths

    cpdef precheck(self, HttpRequest request)
    cpdef answer(self, HttpRequest request)

    @cython.locals(post=Post, is_post=bint, is_open=bint, has_route=bint)
    cdef _check_head(self, HttpRequest request)

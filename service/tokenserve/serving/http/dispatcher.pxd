from tokenserve.serving.http.request cimport HttpRequest
from tokenserve.serving.runner.runner cimport Runner


cdef class Dispatcher:
    cdef readonly Runner runner
    cdef public bint is_stopping
    cdef object _app, _max_body_bytes, _cors
    cdef frozenset _open_paths
    cdef str _root_path
    cdef dict _posts
    cdef list _patterned, _paths

    cpdef precheck(self, HttpRequest request)
    cpdef answer(self, HttpRequest request)
    cdef _check_head(self, HttpRequest request)

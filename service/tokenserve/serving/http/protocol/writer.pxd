cimport cython

from tokenserve.serving.http.protocol.heads cimport current_second, reply_bytes
from tokenserve.serving.http.request cimport HttpRequest
from tokenserve.serving.http.protocol.write_batcher cimport WriteBatcher


cdef Py_ssize_t BLOCK_BYTES, LARGEST_HELD_BYTES


cdef class ResponseWriter:
    cdef public bint is_blocked
    cdef public object unsent
    cdef object _transport, _write, _is_closing
    cdef WriteBatcher _batcher
    cdef bytes _held, _first_lines
    cdef Py_ssize_t _sent_early, _written, _status
    cdef long long _second

    @cython.locals(
        status=Py_ssize_t, headers=bytes, body=bytes, size=Py_ssize_t, second=cython.longlong, has_body=bint,
        is_whole=bint,
    )
    cpdef start(self, HttpRequest request, tuple reply, bint may_hold)

    cpdef write(self, bytes data)
    cpdef flush(self)

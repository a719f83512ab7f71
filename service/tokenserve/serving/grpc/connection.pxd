cimport cython

from tokenserve.serving.grpc.call cimport Call
from tokenserve.serving.runner.reservation cimport Reservation


cdef class Connection:
    cdef readonly object service, runner, h2, client
    cdef readonly dict calls
    cdef readonly bint is_blocked
    cdef readonly double active_at
    cdef object _transport, _batcher, _work, _keepalive, _lifetime
    cdef set _connections
    cdef dict _calls_by_path, _sending
    cdef list _unsettled
    cdef bytes _unread
    cdef Reservation _reservation
    cdef Py_ssize_t _read_up_to, _pings_and_settings
    cdef double _idle_since, _counting_since
    cdef bint _awaits_turn, _is_new, _is_paused, _is_leaving, _is_closed, _is_working, _will_write, _has_answered

    cpdef write_soon(self)

    @cython.locals(started=double)
    cdef _proceed(self)

    cdef _parse_slice(self)

    @cython.locals(call=Call)
    cdef _handle(self, event)

    @cython.locals(call=Call)
    cdef _start_call(self, stream_id, dict headers, bint has_no_body)

    @cython.locals(call=Call)
    cdef _close_call(self, stream_id)

    cdef _write(self)
    cdef bint _write_block(self) except -1

    @cython.locals(call=Call, calls=list)
    cdef _settle_calls(self, bint is_all_written)

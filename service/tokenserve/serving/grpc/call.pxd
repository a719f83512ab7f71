cimport cython

from tokenserve.serving.grpc.framing cimport MessageReader
from tokenserve.serving.runner.reservation cimport Reservation


cdef class Call:
    cdef readonly object connection, stream_id
    cdef readonly dict headers
    cdef public object task
    cdef public bint is_ended
    cdef object _h2, _request, _deadline
    cdef MessageReader _reader
    cdef Reservation _reservation
    cdef bint _is_stream, _client_has_finished, _has_taken_all, _has_replied, _is_reset, _is_closed
    cdef bint _has_changed, _has_wide_window
    cdef Py_ssize_t _limit, _unacknowledged, _unsent, _queued, _header_bytes
    cdef double _moved_at, _expires_at, _renew_at

    cpdef on_start(self)
    cpdef on_request(self, message)
    cpdef on_message(self, message)
    cpdef on_last_message(self)
    cpdef list on_end(self, error)
    cpdef start(self)
    cpdef receive(self, bytes data, bint is_last)
    cpdef proceed(self)
    cpdef begin_inflating(self, message)

    @cython.locals(size=Py_ssize_t)
    cpdef send(self, bytes message)

    cpdef end(self, error)
    cpdef bint close(self) except -1
    cpdef note_change(self)
    cpdef bint settle(self, bint is_all_written) except -1
    cpdef double patience(self) except -1
    cdef bint _is_ready(self)
    cdef _open_window(self)
    cdef _stop(self)

    @cython.locals(queued=Py_ssize_t)
    cdef bint _note_what_has_gone(self) except -1

    cdef Py_ssize_t _held_bytes(self) except -1
    cdef _count_bytes(self)
    cdef _set_deadline(self)
    cdef double _patient_until(self) except -1

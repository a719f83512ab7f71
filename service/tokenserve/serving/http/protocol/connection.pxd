cimport cython

from tokenserve.serving.http.protocol.deadline cimport Deadline
from tokenserve.serving.http.request cimport HttpRequest
from tokenserve.serving.http.dispatcher cimport Dispatcher
from tokenserve.serving.http.protocol.reader cimport RequestReader
from tokenserve.serving.http.protocol.write_batcher cimport WriteBatcher
from tokenserve.serving.http.protocol.writer cimport ResponseWriter
from tokenserve.serving.runner.runner cimport Runner
from tokenserve.serving.runner.reservation cimport Reservation


cdef Py_ssize_t SLICE_BYTES, FULL_READ_BYTES
cdef double TURN_SECONDS
cdef object NEW, READING, PAUSED, HALF_CLOSED, CLOSING


cdef class Connection:
    cdef Dispatcher _dispatcher
    cdef WriteBatcher _batcher
    cdef Runner _runner
    cdef RequestReader _reader
    cdef ResponseWriter _writer
    cdef Reservation _reservation
    cdef Deadline _deadline
    cdef HttpRequest _answering
    cdef double _keep_alive
    cdef str _client
    cdef bytes _unread
    cdef Py_ssize_t _read_up_to
    cdef object _connections, _settings, _loop, _status, _waiting_for, _drop_cause, _transport, _task
    cdef object _state, _turns
    cdef bint _awaits_turn
    # Other connections read this, to choose which to close.
    cdef public double active_at

    @cython.locals(request=HttpRequest, started=double)
    cpdef _proceed(self)

    @cython.locals(size=Py_ssize_t, is_all=bint)
    cdef _parse_slice(self)

    cdef _answer(self, HttpRequest request)
    cdef _reply(self, HttpRequest request, tuple reply, bint may_hold)
    cdef _finish(self, HttpRequest request)
    cdef _update_limits(self)

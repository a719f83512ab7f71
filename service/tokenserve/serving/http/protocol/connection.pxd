cimport cython

from tokenserve.serving.http.protocol.deadline cimport Deadline
from tokenserve.serving.http.protocol.exchange cimport Exchange
from tokenserve.serving.http.gateway cimport Gateway
from tokenserve.serving.http.protocol.reader cimport Reader
from tokenserve.serving.http.protocol.writer cimport Writer
from tokenserve.serving.runner.runner cimport Runner
from tokenserve.serving.runner.reservation cimport Share


cdef Py_ssize_t SLICE_BYTES, FULL_READ_BYTES
cdef double TURN_SECONDS


cdef class Connection:
    cdef Gateway _gateway
    cdef Runner _runner
    cdef Reader _reader
    cdef Writer _writer
    cdef Share _share
    cdef Deadline _deadline
    cdef Exchange _answering
    cdef str _client
    cdef bytes _unread
    cdef Py_ssize_t _read_up_to
    cdef object _connections, _settings, _loop, _status, _waiting_for, _drop_cause, _transport, _task
    cdef bint _is_paused, _has_yielded, _has_sent_all, _is_closing, _is_stopping
    # Other connections read these, to choose which to close.
    cdef public double active_at
    cdef public bint is_new

    @cython.locals(exchange=Exchange, started=double)
    cpdef _proceed(self)

    @cython.locals(size=Py_ssize_t)
    cdef _parse_slice(self)

    cdef _answer(self, Exchange exchange)
    cdef _reply(self, Exchange exchange, tuple reply, bint may_hold)
    cdef _finish(self, Exchange exchange)
    cdef _settle(self)

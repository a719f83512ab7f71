cimport cython

from tokenserve.billing.logs.calls cimport Call
from tokenserve.billing.logs.log_file cimport LogFile


cdef class LogReader:
    cdef readonly set formats
    cdef readonly Py_ssize_t lines
    cdef object _options, _findings, _forced, _recounter, _parts, _file
    cdef LogFile _log
    cdef list _labelled_by, _first_fields
    cdef set _unmatched
    cdef bint _needs_dates

    cdef list _read_line(self, reader, record)

    @cython.locals(call=Call)
    cdef list _taken(self, reader, found, dict record)
    cdef _prepare(self, Call call, dict record, bint can_be_dropped)
    cdef _moment_of(self, Call call, dict record)
    cdef tuple _labels_of(self, dict record)


cpdef str label_of(value)

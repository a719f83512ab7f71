cdef class LogFile:
    cdef readonly object path, options, line
    cdef readonly dict readers
    cdef object _own, _forced, _candidates, _hints, _last_asked, _last_reader
    cdef dict _instances
    cdef bint _has_other_lines

    cpdef reader_for(self, dict record)
    cpdef reply_reader(self, dict record)

cimport cython

from tokenserve.billing.logs.calls cimport Call
from tokenserve.billing.logs.own.key_roles cimport LogObject, columns_of, first_in, paths_in, first_text_in


cdef class LineReader:
    cdef readonly object rows
    cdef readonly dict running
    cdef object _log, _tiers, _usage_field, _request_field
    cdef bint _reads_replies

    @cython.locals(top=LogObject, around=tuple, request=tuple, call=Call)
    cpdef list read(self, dict record)

    @cython.locals(around=tuple, reply=LogObject, call=Call)
    cdef list _read_replies(self, list paths, tuple request, list replies)

    @cython.locals(around=tuple, holder=LogObject)
    cdef tuple _request_in(self, list paths)

    @cython.locals(top=LogObject, holder=LogObject)
    cdef _add_what_the_line_says(self, Call call, list paths, tuple around, tuple request, dict usage)
    cdef _watch_for_running_totals(self, Call call, name)


cdef bint _has_json_in_a_cell(LogObject row) except -1


@cython.locals(holder=LogObject)
cdef _model_elsewhere(list paths)
cdef _reply_id_in(dict holder)


@cython.locals(around=tuple, holder=LogObject)
cdef bint _may_have_more_beside(LogObject reply, list paths) except -1

from tokenserve.billing.logs.calls cimport Call


cdef class RowsOfTotals:
    cdef object _number, _input, _output, _group_start, _first, _over_a_group, _last
    cdef bint _has_models, _has_times, _has_totals, _ratios_differ

    cpdef list take(self, Call call)
    cdef _add(self, Call call, input, output)
    cdef bint _lacks_something(self, Call call) except -1


cdef tuple _counts_of(Call call)
cdef bint _has_time(Call call) except -1

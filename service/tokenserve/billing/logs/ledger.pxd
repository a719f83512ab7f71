cimport cython

from tokenserve.billing.logs.calls cimport Call


cdef class CallSum:
    cdef readonly tuple terms, first
    cdef readonly list counts
    cdef readonly object requests, own_cost
    cdef readonly Py_ssize_t lines


cdef class Ledger:
    cdef readonly bint is_full
    cdef bint _keeps_lines_apart
    cdef object _listing, _identified
    cdef dict _packed_terms, _sums

    @cython.locals(usage=dict)
    cpdef add(self, Call call)

    @cython.locals(usage=dict)
    cdef tuple _terms_of(self, Call call)

    @cython.locals(held=CallSum, index=Py_ssize_t)
    cdef _sum(self, terms, requests, tuple counts, own_cost, tuple position)

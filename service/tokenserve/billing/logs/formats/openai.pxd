cimport cython

from tokenserve.billing.logs.calls cimport Call


@cython.locals(call=Call, usage=dict)
cpdef call_of(dict reply)
cpdef seller_of(dict reply)

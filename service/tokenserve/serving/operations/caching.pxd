cimport cython

from tokenserve.serving.cache.tiers cimport Cache, Lookup
from tokenserve.serving.operations.context cimport RequestContext


@cython.locals(cache=Cache, is_chat=bint)
cpdef Lookup look_up(model, str kind, tuple options, list items, RequestContext context)

cpdef bint may_repay(model, RequestContext context) except -1
cdef bint _has_images(chat, body) except -1

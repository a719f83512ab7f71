from tokenserve.serving.operations.caching cimport look_up, may_repay
from tokenserve.serving.operations.context cimport RequestContext


cdef Py_ssize_t BATCH_KERNEL_FROM, COPIED_AT_ONCE

cpdef prompt_for(model, chat, RequestContext context)
cpdef list counts(model, list items, RequestContext context, add_special, parse_special)
cdef _count(model, tuple item, RequestContext context, add_special, parse_special)
cdef _rendered(model, text, RequestContext context)
cpdef ids_of(model, text, RequestContext context, add_special, parse_special)
cdef _ids(model, text, add_special, parse_special, budget)
cdef _note_tokens(Py_ssize_t count, long long limit, RequestContext context)
cpdef token_limit(RequestContext context, bint detailed)

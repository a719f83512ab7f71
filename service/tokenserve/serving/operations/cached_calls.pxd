from tokenserve.serving.operations.caching cimport look_up
from tokenserve.serving.operations.context cimport RequestContext


cpdef prompt_for(model, chat, RequestContext context)
cdef _count(model, item, RequestContext context, add_special, parse_special, budget)

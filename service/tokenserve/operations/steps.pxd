from tokenserve.operations.caching cimport look_up
from tokenserve.operations.context cimport Context


cpdef prompt_for(model, chat, Context context)
cdef _count(model, item, Context context, add_special, parse_special, budget)

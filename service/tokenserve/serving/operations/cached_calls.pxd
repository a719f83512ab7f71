from tokenserve.serving.operations.caching cimport look_up
from tokenserve.serving.operations.context cimport Context


cpdef prompt_for(model, chat, Context context)
cdef _count(model, item, Context context, add_special, parse_special, budget)

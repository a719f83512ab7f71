from tokenserve.serving.operations cimport cached_calls


cdef _encodings(model, list items, options, context, chat=*)
cdef bint _is_uncached(options) except -1
cdef dict _tokens(model, encoding, options)

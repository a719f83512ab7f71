cdef _encodings(model, items, options, context, chat=*)
cdef bint _is_uncached(options) except -1
cdef dict _tokens(model, encoding, options)

cimport cython
from cpython cimport array


@cython.final
@cython.no_gc
cdef class Tokens:
    cdef readonly array.array ids, offsets
    # Each of these is None unless it was asked for.
    cdef readonly array.array spans, word_ids
    cdef readonly array.array first_spans  # The span that each token has as the first of a window, if that can differ.

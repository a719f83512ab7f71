cimport cython

from tokenserve.base.string_views cimport String

from ..base.memory cimport Buffer


@cython.final
cdef class Rows:
    cdef Buffer _memory
    cdef String* texts        # One for each row. A null row's `data` is NULL.
    cdef list _owners         # The strings and columns that `texts` point into.
    cdef Rows words           # None, or the words of all the rows. A row's `length` is then how many it has.
    cdef readonly size_t count
    cdef readonly size_t size  # In characters or bytes, with a little more for each row.

    cdef int add_words(self, object words, str param, size_t index) except -1

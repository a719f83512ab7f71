from libc.math cimport log
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from tokenserve.engine.kernel_api cimport Buffer, WordEncoder, Pages

cdef enum:
    SEPARATOR = 0x7FFFFFFF

ctypedef struct Counted:
    uint32_t start, size
    int64_t count


cdef class WordCounts(WordEncoder):
    cdef Buffer _text, _words  # Owned.
    cdef Pages _slots
    cdef uint64_t _mask, _seed
    cdef size_t text_size, size, _max_chars
    cdef readonly int64_t total
    cdef uint32_t* _slot(self, const uint8_t* word, size_t size) noexcept nogil
    cdef int _rehash(self, size_t slots) except -1
    cdef int _add(self, const uint8_t* word, size_t size, int64_t count) except -1 nogil


cdef class Spelled:
    cdef Buffer _symbols, _stretches  # Owned.
    cdef uint32_t* symbols        # Every distinct word, with a SEPARATOR before and after each.
    cdef size_t size, _stretch_count
    cdef int64_t weight_at(self, size_t position) noexcept nogil


cdef inline Counted counted_word(WordCounts counts, size_t index) noexcept nogil:
    return (<Counted*>counts._words.data)[index]


cdef inline const uint8_t* word_data(WordCounts counts, Counted word) noexcept nogil:
    return <uint8_t*>counts._text.data + word.start


cdef inline double x_log_x(double x) noexcept nogil:
    """A text's log-likelihood is the sum of this over its tokens' counts, less this of their total."""
    return x * log(x) if x > 0 else 0

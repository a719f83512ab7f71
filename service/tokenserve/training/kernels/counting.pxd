from libc.math cimport log
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from tokenserve.engine.kernel_api cimport Buffer, WordEncoder, Pages

cdef enum:
    SEPARATOR = 0x7FFFFFFF

ctypedef struct Counted:  # A distinct word: where its bytes are in WordCounts._text, and how often it occurs.
    uint32_t start, size
    int64_t count


cdef class WordCounts(WordEncoder):
    cdef Buffer _text, _words  # Both are owned. They hold the words' bytes end to end, and a Counted for each word.
    cdef Pages _slots          # A hash table with linear probing. A slot is an index in `_words` plus 1, or 0 if empty.
    cdef uint64_t _mask, _seed
    cdef size_t text_size, size, _max_chars
    cdef readonly int64_t total
    cdef uint32_t* _slot(self, const uint8_t* word, size_t size) noexcept nogil
    cdef int _rehash(self, size_t slots) except -1
    cdef int _add(self, const uint8_t* word, size_t size, int64_t count) except -1 nogil


cdef class Spelled:
    # If "to" and "be" occur 5 times each and "or" twice, and "|" is the SEPARATOR:
    #
    #     position     0 1 2 3 4 5 6 7 8 9
    #     symbols      | t o | b e | o r |
    #     stretches    (1, 5), (7, 2)           Words from position 1 on occur 5 times, and from 7 on twice.
    cdef Buffer _symbols, _stretches  # Both are owned.
    cdef uint32_t* symbols
    cdef size_t size, _stretch_count
    cdef int64_t weight_at(self, size_t position) noexcept nogil


cdef inline Counted counted_word(WordCounts counts, size_t index) noexcept nogil:
    return (<Counted*>counts._words.data)[index]


cdef inline const uint8_t* word_data(WordCounts counts, Counted word) noexcept nogil:
    return <uint8_t*>counts._text.data + word.start


cdef inline double x_log_x(double x) noexcept nogil:
    """If a text's tokens have the counts c, its log-likelihood is sum(x_log_x(c)) - x_log_x(sum(c))."""
    return x * log(x) if x > 0 else 0

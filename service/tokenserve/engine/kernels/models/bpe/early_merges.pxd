# Most of the merges in a word of ASCII have one of the best few thousand ranks. These tables have only those, and are
# small enough to stay in the CPU's cache. While a word has such a pair, no other could merge sooner. So it can make all
# those merges first, and only the pairs that are then left have to be looked up in the large table.
cimport cython
from libc.stdint cimport uint32_t

from ...base.memory cimport Pages
from ...tables.pairs cimport PairTable
from ..wordcache cimport Miss
from .short_words cimport WordGroup

cdef enum:
    EARLY_WORD_BYTES = 15


@cython.final
cdef class EarlyMerges:
    cdef PairTable _pairs
    cdef Pages _byte_pairs  # A uint16 for each two bytes, read as a little-endian number: their candidate, inverted.
    cdef bint _vectors

    # Adds the words to the group, with their early merges made. Each has from 1 to EARLY_WORD_BYTES bytes.
    cdef void add_words(
        self, WordGroup* group, Miss** words, size_t count, const uint32_t* symbol_of, const uint32_t* id_of_rank
    ) noexcept nogil

from libc.stdint cimport uint8_t, uint32_t

from ..base.memory cimport Pages
from ..chain.stage cimport Run, Span, Stage, Text
from ..tables.vocabulary cimport Vocabulary
from .wordcache cimport Miss, WordCache

ctypedef struct Word:
    const uint8_t* data
    size_t size
    bint with_spans        # Also write each token's span, counted from the word's start.
    const uint8_t* hidden  # Flags the ids that must not be used, or is NULL.


cdef class WordEncoder(Stage):
    cdef Vocabulary vocabulary   # The tokens as they appear in words. For byte-level BPE these are raw bytes: b" the".
    cdef Vocabulary spellings    # The tokens as the file spells them: "Ġthe".
    cdef uint32_t unknown_id     # ABSENT if there is no unknown token.
    cdef bint unknown_is_text    # Whether the tokenizers library spells an unknown token as the text that it covers.
    cdef bint has_special
    cdef uint32_t _least_special
    cdef uint32_t[256] byte_ids  # The ids of the byte fallback tokens <0x00> to <0xFF>. Any of them may be ABSENT.
    cdef Pages _special          # A byte for each id, which is 1 for a special token.
    cdef Pages widths            # A uint16 for each id; see fill_widths. Subclasses fill it.
    cdef WordCache cache         # None if a word's split can depend on what is around it.

    # Appends the word's tokens to the run.
    cdef int split_word(self, Run* run, Word word) except -1 nogil

    # A subclass may override this to split many words at once, if that is quicker. It writes ids to run.split_ids, and
    # sets `ids` and `count` for each word that it handles. The other words go through split_word.
    cdef int split_together(self, Run* run, Miss** words, size_t count) except -1 nogil

    cdef int fill_widths(self, bytes prefix) except -1
    cdef list stand_in_ids(self)
    cdef int start_cache(self) except -1
    cdef bint has_bytes(self, const uint8_t* data, size_t size) noexcept nogil
    cdef bint _uses_special(self, const uint32_t* ids, size_t count) noexcept nogil
    cdef int _compute_together(self, Run* run, Miss** words, size_t count) except -1 nogil
    cdef int _compute(self, Run* run, Word word) except -1 nogil
    cdef int _find_singles(self, Run* run, size_t start, size_t stop, uint32_t* singles) except -1
    cdef int _take_missed(self, Run* run, Miss* miss) except -1 nogil
    cdef int take_cached(
        self, Run* run, const Text* text, const Span* pieces, size_t count, uint32_t* counts
    ) except -1 nogil
    cdef int _take_tracked(self, Run* run, const Text* text, const Span* pieces, size_t count) except -1 nogil
    cdef int _trace(self, Run* run, const Text* text, Span piece, size_t first, size_t count) except -1 nogil
    cdef bint _spans_from_widths(self, Run* run, size_t first, size_t count, size_t size) except -1 nogil

"""The stage that runs the common split patterns: 64 bytes at a time where it can, else word by word."""

from libc.stdint cimport uint64_t

from .native cimport lowest_bit
from .splitters cimport Splitter
from .stage cimport BATCH, Outbox, Run, Span, Text, flush, send
from .tables cimport CharClasses
from .vector cimport HAS_VECTORS
from .word_ends cimport (
    CASELESS, LETTER, LOWER, MARK, NEWLINE, NUMBER, SPACE, SYMBOL, UPPER, Family, Scan, word_end,
)
from .word_masks cimport certain_ends

CLASSES = {
    "upper": UPPER, "lower": LOWER, "caseless": CASELESS, "mark": MARK,
    "number": NUMBER, "space": SPACE, "newline": NEWLINE, "symbol": SYMBOL,
}

FAMILIES = ("gpt2", "cl100k", "o200k", "deepseek")

cdef enum:
    SHORTEST_BLOCK = 8


cdef class Scanner(Splitter):
    cdef CharClasses classes
    cdef Family family
    cdef Scan options
    cdef bint vectors

    def __init__(
        self, CharClasses classes not None, str family, size_t max_digits,
        bint contractions, bint marks_are_letters, bint whole_final_space, bint vectors,
    ):
        if max_digits not in (1, 3):
            raise ValueError("digits go singly or in threes")
        self.classes, self.family, self.vectors = classes, FAMILIES.index(family), vectors and HAS_VECTORS
        letters = LETTER | MARK if marks_are_letters else LETTER
        self.options = Scan(NULL, 0, classes.of, letters, max_digits, contractions, whole_final_space)

    cdef int split(self, Run* run, const Text* text, Span piece, Outbox* out) except -1 nogil:
        cdef Scan scan = self.options
        cdef size_t block, end, at = piece.start
        cdef uint64_t ends = 0
        cdef Span* words
        scan.data, scan.end = text.data, piece.end
        while at < scan.end:
            if self.vectors and scan.end - at >= SHORTEST_BLOCK:
                ends = certain_ends(&scan, self.family, at)
            if not ends:
                end = word_end(&scan, self.family, at)
                send(self, run, text, out, at, end)
                at = end
                continue
            block, words = at, out.pieces + out.count
            while ends:
                end = block + lowest_bit(ends)
                words[0] = Span(at, end)
                words, at, ends = words + 1, end, ends & (ends - 1)
            out.count = words - out.pieces
            if out.count >= BATCH:
                flush(self, run, text, out)
        return 0

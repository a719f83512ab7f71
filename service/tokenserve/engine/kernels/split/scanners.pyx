"""The stage that runs the common split patterns: 64 bytes at a time where it can, else word by word."""

from libc.stdint cimport uint64_t

from ..base.native cimport count_bits, highest_bit, without_lowest_bit
from ..base.vector cimport lowest_bit_or_64, use_vectors, vector_void
from ..chain.stage cimport BATCH, OutQueue, Run, Span, Text, flush, send
from ..tables.char_classes cimport CharClasses
from .splitters cimport Splitter
from .word_ends cimport (
    CASELESS, CL100K, DEEPSEEK, GPT2, HAN, LETTER, LOWER, MARK, NEWLINE, NUMBER, O200K, SPACE, SYMBOL, UPPER, Family,
    Scan, word_end,
)
from .word_masks cimport certain_ends

CLASSES = {
    "upper": UPPER, "lower": LOWER, "caseless": CASELESS, "mark": MARK,
    "number": NUMBER, "space": SPACE, "newline": NEWLINE, "symbol": SYMBOL,
    "han": HAN, "han number": HAN | NUMBER, "han symbol": HAN | SYMBOL,
}

FAMILIES = ("gpt2", "cl100k", "o200k", "deepseek")

cdef enum:
    SHORTEST_BLOCK = 4  # When fewer bytes than this are left, they go word by word.
    SHORTEST_PIECE = 16  # So does a piece that is shorter than this, which is often one word already.
    GROUP = 16          # cut_at writes this many words at a time.


cdef class Scanner(Splitter):
    cdef CharClasses classes
    cdef Family family
    cdef Scan options
    cdef bint vectors

    def __init__(self, CharClasses classes not None, pattern):
        """`pattern` is a KnownPattern."""
        if pattern.max_digits not in (1, 3):
            raise ValueError("digits go singly or in threes")
        self.classes, self.family, self.vectors = classes, FAMILIES.index(pattern.family), use_vectors()
        self.options = Scan(
            NULL, 0, classes.of, LETTER | MARK if pattern.marks_are_letters else LETTER, pattern.max_digits,
            pattern.contractions, pattern.whole_final_space, pattern.digits_first, pattern.slashes,
        )

    cdef int split(self, Run* run, const Text* text, Span piece, OutQueue* out) except -1 nogil:
        cdef Scan scan = self.options
        cdef size_t end, at = piece.start
        scan.data, scan.end = text.data, piece.end
        while at < scan.end:
            if self.vectors and piece.end - piece.start >= SHORTEST_PIECE:
                split_blocks(&scan, self.family, &at, out)
            if out.count >= BATCH:
                flush(self, run, text, out)
            elif at < scan.end:
                end = word_end(&scan, self.family, at)
                send(self, run, text, out, at, end)
                at = end
        return 0


cdef vector_void split_blocks(const Scan* scan, Family family, size_t* at, OutQueue* out) noexcept nogil:
    """Cuts block after block, until the queue is full or the masks cannot tell where the next word ends."""
    # Passing the family as a constant makes the compiler build a loop for each, without the masks that it does not use.
    if family == GPT2:
        split_blocks_as(scan[0], GPT2, at, out)
    elif family == CL100K:
        split_blocks_as(scan[0], CL100K, at, out)
    elif family == O200K:
        split_blocks_as(scan[0], O200K, at, out)
    else:
        split_blocks_as(scan[0], DEEPSEEK, at, out)


cdef inline void split_blocks_as(Scan scan, Family family, size_t* position, OutQueue* out) noexcept nogil:
    cdef size_t at = position[0], count = out.count
    cdef uint64_t ends
    while count < BATCH and scan.end - at >= SHORTEST_BLOCK:
        ends = certain_ends(&scan, family, at)
        if not ends:
            break
        out.pieces[count].start = at
        count += cut_at(out.pieces + count, at, ends)
        at += highest_bit(ends)
    position[0], out.count = at, count


cdef inline size_t cut_at(Span* words, size_t block, uint64_t ends) noexcept nogil:
    """Turns a mask of word ends into spans, and returns how many. The caller has set the first word's start.

    With `block` at 100, bits 2 and 6 end the first word at 102 and make the second Span(102, 106). A whole GROUP is
    written even if the bits run out, because a loop of a fixed length is predictable. The surplus is not counted.
    """
    cdef size_t index, count = count_bits(ends)
    while True:
        for index in range(GROUP):
            words[index].end = words[index + 1].start = block + lowest_bit_or_64(ends)
            ends = without_lowest_bit(ends)
        words += GROUP
        if not ends:
            return count

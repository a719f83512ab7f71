"""Cuts text that has no word splitter, so that a character-level BPE can cache its words.

No merge can cross a point between two characters that stand side by side in no token. Cutting there
changes no id. If no token has a letter followed by "▁", then "▁to▁be" can be encoded as "▁to" and "▁be".
"""

from libc.stdint cimport uint8_t, uint32_t, uint64_t

from ..base.byte_sets cimport ByteSet, fill_set, member_mask
from ..base.memory cimport Pages
from ..base.native cimport bits_below, lowest_bit, without_lowest_bit
from ..base.utf8 cimport char_at, read_char
from ..chain.stage cimport BATCH, OutQueue, Run, Span, Text, check_stopped, flush, send
from ..tables.vocabulary cimport Vocabulary
from .splitters cimport Splitter

cdef enum:
    FILTER_BITS = 22

ctypedef struct Progress:
    uint32_t start      # Where the current piece began.
    uint32_t last_read  # The code point at the last position that was tried.


cdef inline uint32_t pair_bit(uint32_t left, uint32_t right) noexcept nogil:
    """Which bit of the filter stands for two neighbouring characters. If two pairs share one, a cut is merely missed.

    Only `left` is hashed, so that its pairs with nearby code points share a cache line: "ab" is bit 3,981,737 and "ac"
    is the next.
    """
    cdef uint32_t row = left * 0x9E3779B1u >> (32 - FILTER_BITS)
    return (row + right) & ((1 << FILTER_BITS) - 1)


cdef inline uint64_t is_clear(const uint64_t* bits, uint32_t bit) noexcept nogil:
    """1 if this bit of the array is 0, and otherwise 0. Bit 70 is bit 6 of bits[1]."""
    return ~bits[bit >> 6] >> (bit & 63) & 1


cdef class MergeBoundarySplitter(Splitter):
    cdef Pages joined  # The filter. It has a bit set for each two characters that are neighbours in a merged token.

    # Missing a boundary changes no id, so only likely places are tried: on both sides of ASCII that is not a letter
    # (`symbols`), and before each character beyond ASCII (`leads`).
    cdef ByteSet symbols, leads

    def __init__(self, Vocabulary vocabulary not None, merged_ids):
        cdef size_t id, at
        cdef uint32_t left, right, bit
        self.joined = Pages(1 << (FILTER_BITS - 3))
        fill_set(&self.symbols, [byte for byte in range(0x80) if not chr(byte).isalpha()])
        fill_set(&self.leads, range(0xC0, 0x100))
        for id in merged_ids:
            if id >= vocabulary.size:
                raise IndexError(id)
            at = vocabulary.starts[id] + read_char(vocabulary.data + vocabulary.starts[id], &left)
            while at < vocabulary.starts[id + 1]:
                at += read_char(vocabulary.data + at, &right)
                bit, left = pair_bit(left, right), right
                (<uint64_t*>self.joined.data)[bit >> 6] |= 1ULL << (bit & 63)

    def __reduce__(self):
        return MergeBoundarySplitter, (Vocabulary(()), ()), self.joined

    def __setstate__(self, Pages joined not None):
        self.joined = joined

    def copy(self):
        """A stage for another chain, which shares the filter."""
        cdef MergeBoundarySplitter other = MergeBoundarySplitter.__new__(MergeBoundarySplitter)
        other.joined, other.symbols, other.leads = self.joined, self.symbols, self.leads
        return other

    cdef int take(self, Run* run, const Text* text, const Span* pieces, size_t count) except -1 nogil:
        cdef size_t index
        if not run.numbering:
            return Splitter.take(self, run, text, pieces, count)
        # These cuts are only a shortcut, so they start no new word.
        run.inside_word = True
        for index in range(count):
            Splitter.take(self, run, text, pieces + index, 1)
            run.word += 1
        run.inside_word = False
        return 0

    cdef int split(self, Run* run, const Text* text, Span piece, OutQueue* out) except -1 nogil:
        cdef Progress done = Progress(piece.start, char_at(text.data + piece.start))
        cdef size_t left_over, block = piece.start + 1
        cdef uint64_t tried
        while block < piece.end:
            check_stopped(run.stopped)
            left_over = piece.end - block
            tried = member_mask(&self.symbols, text.data + block, left_over)
            tried |= tried << 1 | member_mask(&self.leads, text.data + block, left_over)
            tried &= bits_below(left_over)
            done = cut_block(<uint64_t*>self.joined.data, text.data, block, tried, done, out)
            if out.count >= BATCH:
                flush(self, run, text, out)
            block += 64
        return send(self, run, text, out, done.start, piece.end)


cdef inline Progress cut_block(
    const uint64_t* joined, const uint8_t* data, size_t block, uint64_t tried, Progress done, OutQueue* out
) noexcept nogil:
    """Cuts at the boundaries among the positions in `tried`, a mask with one bit for each of 64 bytes from `block`."""
    cdef Span* piece = out.pieces + out.count
    cdef uint32_t left, bit, at
    piece.start = done.start
    while tried:
        at, tried = block + lowest_bit(tried), without_lowest_bit(tried)
        # Every character beyond ASCII is tried. So if the one on the left is not ASCII, it is the last one decoded.
        left = data[at - 1] if data[at - 1] < 0x80 else done.last_read
        done.last_read = char_at(data + at)
        bit = pair_bit(left, done.last_read)
        # The CPU cannot predict boundaries. So the cut is always written, but `piece` moves on only at a boundary.
        piece[0].end = piece[1].start = at
        piece += is_clear(joined, bit)
    out.count = piece - out.pieces
    return Progress(piece.start, done.last_read)

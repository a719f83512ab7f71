"""Cuts text that has no word splitter, so that a character-level BPE can cache its words.

No merge can cross a point between two characters that stand side by side in no token. Cutting there
changes no id.
"""

from libc.stdint cimport uint8_t, uint32_t, uint64_t

from ..base.byte_sets cimport ByteSet, fill_set, member_mask
from ..base.memory cimport Pages
from ..base.native cimport bits_below, lowest_bit
from ..base.utf8 cimport char_at, read_char
from ..chain.stage cimport BATCH, Outbox, Run, Span, Text, flush, send
from ..tables.vocabulary cimport Vocabulary
from .splitters cimport Splitter

cdef enum:
    FILTER_BITS = 22

ctypedef struct Progress:
    uint32_t start, last_read


cdef inline uint32_t pair_bit(uint32_t left, uint32_t right) noexcept nogil:
    # A collision only loses a cut. Neighbouring code points share a cache line.
    return ((left * 0x9E3779B1u >> (32 - FILTER_BITS)) + right) & ((1 << FILTER_BITS) - 1)


cdef class SeamSplitter(Splitter):
    cdef Pages joined
    cdef ByteSet symbols, leads  # Seams are looked for only next to these: a seam missed changes no id.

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

    cdef int split(self, Run* run, const Text* text, Span piece, Outbox* out) except -1 nogil:
        cdef Progress done = Progress(piece.start, char_at(text.data + piece.start))
        cdef size_t left_over, block = piece.start + 1
        cdef uint64_t tried
        while block < piece.end:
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
    const uint64_t* joined, const uint8_t* data, size_t block, uint64_t tried, Progress done, Outbox* out
) noexcept nogil:
    cdef Span* piece = out.pieces + out.count
    cdef uint32_t left, bit, at
    piece.start = done.start
    while tried:
        at, tried = block + lowest_bit(tried), tried & (tried - 1)
        # Every character beyond ASCII is tried, so such a neighbour is the last one read.
        left = data[at - 1] if data[at - 1] < 0x80 else done.last_read
        done.last_read = char_at(data + at)
        bit = pair_bit(left, done.last_read)
        # A seam cannot be predicted, so the cut is always written, and kept by arithmetic.
        piece[0].end = piece[1].start = at
        piece += ~joined[bit >> 6] >> (bit & 63) & 1
    out.count = piece - out.pieces
    return Progress(piece.start, done.last_read)

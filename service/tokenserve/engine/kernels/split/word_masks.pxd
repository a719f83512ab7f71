# The patterns of word_ends.pxd as arithmetic on masks, one bit for each of 64 bytes that start at a word.
# Every byte of a character has its class. What the arithmetic does not cover is marked hard, and ends
# the block there; word_ends.pxd then takes that word.
from libc.stdint cimport uint8_t, uint16_t, uint64_t
from libc.string cimport memset

from ..base.native cimport bits_below, highest_bit, lowest_bit
from ..base.utf8 cimport char_at
from ..base.vector cimport ByteMasks, bytes_with, classify_bytes, decode_leads
from .word_ends cimport (
    CASELESS, CL100K, GPT2, LOWER, MARK, NUMBER, O200K, SYMBOL, UPPER, WHITESPACE, Family, Scan, skip_contraction,
)

ctypedef struct Block:
    ByteMasks bytes
    uint64_t upper, lower, caseless, mark, symbol, other, hard


cdef inline uint64_t run_starts(uint64_t mask) noexcept nogil:
    return mask & ~(mask << 1)


cdef inline uint64_t runs_from(uint64_t seeds, uint64_t mask) noexcept nogil:
    """The runs of the mask that start at a seed: the carry clears exactly those."""
    return mask & ~(mask + (seeds & mask))


cdef inline uint64_t whole_chars(uint64_t leads, uint64_t continuation) noexcept nogil:
    return leads | runs_from(leads << 1, continuation)


cdef inline void classify_leads(const Scan* scan, size_t at, uint64_t leads, uint8_t* kinds) noexcept nogil:
    cdef uint16_t[64] codes
    cdef const uint8_t* data = scan.data + at
    cdef uint64_t four_bytes = leads & bytes_with(data, 0x20) & bytes_with(data, 0x10)
    cdef size_t position
    decode_leads(data, codes)
    memset(kinds, 0, 64)
    while leads:
        position, leads = lowest_bit(leads), leads & (leads - 1)
        kinds[position] = scan.class_of[codes[position]]
    while four_bytes:
        position, four_bytes = lowest_bit(four_bytes), four_bytes & (four_bytes - 1)
        kinds[position] = scan.class_of[char_at(data + position)]


cdef inline Block read_block(const Scan* scan, size_t at, uint64_t inside) noexcept nogil:
    cdef ByteMasks bytes = classify_bytes(scan.data + at)
    cdef Block block = Block(bytes, bytes.upper, bytes.lower, 0, 0, 0, 0, 0)
    cdef uint8_t[64] kinds
    if bytes.lead & inside:
        classify_leads(scan, at, bytes.lead & inside, kinds)
        block.upper |= whole_chars(bytes_with(kinds, UPPER), bytes.continuation)
        block.lower |= whole_chars(bytes_with(kinds, LOWER), bytes.continuation)
        block.caseless = whole_chars(bytes_with(kinds, CASELESS), bytes.continuation)
        block.mark = whole_chars(bytes_with(kinds, MARK), bytes.continuation)
        block.symbol = whole_chars(bytes_with(kinds, SYMBOL), bytes.continuation)
        block.hard = bytes_with(kinds, NUMBER | WHITESPACE)
    block.other = ~(block.upper | block.lower | block.caseless | block.mark | bytes.digit | bytes.whitespace)
    block.symbol |= block.other & ~(bytes.lead | bytes.continuation | bytes.control)
    return block


cdef inline uint64_t with_contractions(
    const Scan* scan, size_t at, uint64_t starts, uint64_t apostrophes, bint any_case, bint as_suffix
) noexcept nogil:
    cdef size_t position, end, last_end = 0
    while apostrophes:
        position = lowest_bit(apostrophes)
        apostrophes &= apostrophes - 1
        end = skip_contraction(scan, at + position, any_case) - at
        if end > position and not (as_suffix and position == last_end):
            starts &= ~(bits_below(end) & ~bits_below(position + (not as_suffix)))
            starts, last_end = starts | bits_below(end) + 1, end
    return starts


cdef inline uint64_t digit_starts(const Scan* scan, uint64_t digits) noexcept nogil:
    cdef uint64_t starts = 0, group = run_starts(digits)
    if scan.max_digits == 1:
        return digits
    while group:
        starts, group = starts | group, group << 3 & digits & digits << 1 & digits << 2
    return starts


cdef inline uint64_t space_starts(const ByteMasks* bytes, uint64_t taken, uint64_t takers) noexcept nogil:
    """For patterns that end whitespace at its last newline.

    `taken` are newlines that a symbol has. The last blank before one of `takers` is split off.
    """
    cdef uint64_t blanks = bytes.whitespace & ~bytes.newline, inner = 0, more = blanks & bytes.newline >> 1
    while more:
        inner, more = inner | more, blanks & more >> 1
    return run_starts(bytes.whitespace & ~taken) | blanks & (bytes.newline << 1 & ~inner | takers >> 1)


cdef inline uint64_t gpt2_starts(const Scan* scan, size_t at, Block* block) noexcept nogil:
    cdef uint64_t spaces = block.bytes.whitespace
    cdef uint64_t starts = run_starts(block.upper | block.lower | block.caseless) | run_starts(block.bytes.digit)
    starts = (starts | run_starts(block.other | block.mark)) & ~(block.bytes.space << 1)
    starts |= run_starts(spaces) | spaces & ~spaces >> 1
    return with_contractions(scan, at, starts, block.bytes.apostrophe & starts, False, False)


cdef inline uint64_t prefixed_starts(const Scan* scan, size_t at, Block* block, Family family) noexcept nogil:
    """cl100k and o200k, where a word takes one character before it."""
    cdef const ByteMasks* bytes = &block.bytes
    cdef uint64_t marks = block.mark if family == O200K or scan.letters & MARK else 0
    cdef uint64_t letters = block.upper | block.lower | block.caseless | marks
    cdef uint64_t symbols = (block.other | block.mark) & ~marks
    cdef uint64_t taken = runs_from(symbols << 1, bytes.newline)
    cdef uint64_t starts = run_starts(symbols) & ~(bytes.space << 1)
    cdef uint64_t prefixes = whole_chars(starts, bytes.continuation) | bytes.whitespace & ~bytes.newline
    starts |= run_starts(letters) & ~(prefixes << 1) | digit_starts(scan, bytes.digit)
    starts |= space_starts(bytes, taken, ~bytes.whitespace)
    if family == CL100K:
        return with_contractions(scan, at, starts, bytes.apostrophe & starts, True, False)
    starts |= block.upper & block.lower << 1
    block.hard |= block.upper & (block.caseless | marks) << 1 | marks & symbols << 1 | bytes.slash & taken << 1
    return with_contractions(scan, at, starts, bytes.apostrophe & letters << 1 if scan.contractions else 0, True, True)


cdef inline uint64_t deepseek_starts(const Scan* scan, Block* block) noexcept nogil:
    cdef const ByteMasks* bytes = &block.bytes
    cdef uint64_t letters = block.upper | block.lower | block.caseless | block.mark
    cdef uint64_t starts = run_starts(block.symbol) & ~(bytes.space << 1)
    cdef uint64_t after_symbol = runs_from((starts & ~bytes.lead) << 1, bytes.upper | bytes.lower)
    starts |= run_starts(letters) & ~((bytes.whitespace & ~bytes.newline) << 1 | after_symbol)
    block.hard |= block.other & ~block.symbol | (0 if scan.digits_first else bytes.digit)
    starts |= after_symbol << 1 & ~after_symbol | digit_starts(scan, bytes.digit)
    return starts | space_starts(bytes, runs_from(block.symbol << 1, bytes.newline), ~(bytes.whitespace | bytes.digit))


cdef inline uint64_t certain_ends(const Scan* scan, Family family, size_t at) noexcept nogil:
    """Where words end, as far as nothing beyond the block could change that."""
    cdef size_t size = scan.end - at
    cdef uint64_t starts, solid, inside = bits_below(size)
    cdef Block block = read_block(scan, at, inside)
    if family == GPT2:
        starts = gpt2_starts(scan, at, &block)
    elif family == CL100K or family == O200K:
        starts = prefixed_starts(scan, at, &block, family)
    else:
        starts = deepseek_starts(scan, &block)
    # How whitespace is cut depends on what follows it, so a run at the edge waits for the next block.
    inside &= (block.hard & -block.hard) - 1
    solid = inside & ~block.bytes.whitespace
    if not solid:
        return 0
    starts &= inside & bits_below(highest_bit(solid) + 2) & ~1ULL
    return starts | 1ULL << size if size < 64 and solid >> (size - 1) else starts

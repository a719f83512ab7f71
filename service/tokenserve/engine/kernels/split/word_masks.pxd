# The patterns of word_ends.pxd, worked out for 64 bytes at once. A block begins at the start of a word. Each class of
# characters becomes a mask with one bit for each byte, and arithmetic on those masks finds where the words start.
# A character of several bytes has the bits of all of them set.
#
# The arithmetic leaves out some rare cases, such as digits beyond ASCII. Those bytes are marked as "hard", the block
# ends before the first of them, and word_ends.pxd takes that word.
#
# In the examples the first byte, bit 0, is on the left. "_" is a space and "N" is a newline. Shifts therefore look
# reversed: `mask << 1` marks the byte after each marked byte, and `mask >> 1` marks the byte before.
from libc.stdint cimport uint8_t, uint16_t, uint64_t
from libc.string cimport memset

from ..base.native cimport bits_below, highest_bit, lowest_bit, without_lowest_bit
from ..base.utf8 cimport char_at
from ..base.vector cimport ByteMasks, bytes_with, classify_bytes, decode_leads
from .word_ends cimport (
    CASELESS, CL100K, GPT2, HAN, LOWER, MARK, NUMBER, O200K, SYMBOL, UPPER, WHITESPACE, Family, Scan, skip_contraction,
)

ctypedef struct Block:
    ByteMasks bytes                        # The classes of the ASCII bytes alone.
    uint64_t upper, lower, caseless, mark  # These include characters beyond ASCII.
    uint64_t other                         # Whatever is not a letter, a mark, an ASCII digit or ASCII whitespace.
    uint64_t symbol                        # The part of `other` that is punctuation or a symbol.
    uint64_t hard


cdef inline uint64_t run_starts(uint64_t mask) noexcept nogil:
    """The first bit of each run of set bits.

        mask         11.111.11
        mask << 1    .11.111.1
        result       1..1...1.
    """
    return mask & ~(mask << 1)


cdef inline uint64_t runs_from(uint64_t seeds, uint64_t mask) noexcept nogil:
    """The runs of the mask that start at a seed. Adding a run's first bit carries through the run and clears it.

        mask       11.111.11
        seeds      ...1.....
        carried    11....111
        result     ...111...
    """
    cdef uint64_t carried = mask + (seeds & mask)
    return mask & ~carried


cdef inline uint64_t whole_chars(uint64_t leads, uint64_t continuation) noexcept nogil:
    """Spreads the bit of a character's first byte over its other bytes. For "aé€", with only "€" marked:

        leads           ...1..
        continuation    ..1.11
        result          ...111
    """
    return leads | runs_from(leads << 1, continuation)


cdef inline uint8_t class_in_a_byte(uint16_t kind) noexcept nogil:
    """HAN does not fit in a byte, so it becomes NUMBER, which is hard too."""
    return kind | (NUMBER if kind & HAN else 0)


cdef inline void classify_leads(const Scan* scan, size_t at, uint64_t leads, uint8_t* kinds) noexcept nogil:
    """Fills `kinds` with the class of the character at each of the leads, and with 0 elsewhere."""
    cdef uint16_t[64] codes
    cdef const uint8_t* data = scan.data + at
    # Only the lead of four bytes, 11110xxx, has both of these bits. decode_leads cannot read those characters.
    cdef uint64_t four_bytes = leads & bytes_with(data, 0x20) & bytes_with(data, 0x10)
    cdef size_t position
    decode_leads(data, codes)
    memset(kinds, 0, 64)
    while leads:
        position, leads = lowest_bit(leads), without_lowest_bit(leads)
        kinds[position] = class_in_a_byte(scan.class_of[codes[position]])
    while four_bytes:
        position, four_bytes = lowest_bit(four_bytes), without_lowest_bit(four_bytes)
        kinds[position] = class_in_a_byte(scan.class_of[char_at(data + position)])


cdef inline Block read_block(const Scan* scan, size_t at, uint64_t inside) noexcept nogil:
    """Classifies 64 bytes. `inside` marks those that belong to the text; the bits for the others mean nothing."""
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
    """Corrects `starts` for the contractions at these apostrophes: no word starts inside one, and one starts after it.

        text      we'lls
        starts    1.11..
        within    ...11.
        after     .....1
        result    1.1..1      "we", "'ll", "s"

    With `as_suffix` a contraction belongs to the word before it, so `within` covers the apostrophe too. A word takes
    only one such suffix.
    """
    cdef size_t position, end, last_end = 0
    cdef uint64_t within, after
    while apostrophes:
        position = lowest_bit(apostrophes)
        apostrophes = without_lowest_bit(apostrophes)
        end = skip_contraction(scan, at + position, any_case) - at
        if end > position and not (as_suffix and position == last_end):
            within = bits_below(end) & ~bits_below(position + (not as_suffix))
            after = bits_below(end) + 1  # This is 1 << end, or 0 if that is past the block.
            starts, last_end = starts & ~within | after, end
    return starts


cdef inline uint64_t digit_starts(const Scan* scan, uint64_t digits) noexcept nogil:
    """Where each group of digits starts. Each turn of the loop moves three bytes on, in every number at once.

        text               a1234567b
        third_or_later     ...11111.
        group, 1st turn    .1.......
        group, 2nd turn    ....1....
        group, 3rd turn    .......1.      "123", "456", "7"
    """
    cdef uint64_t starts = 0, group = run_starts(digits)
    cdef uint64_t third_or_later = digits & digits << 1 & digits << 2
    if scan.max_digits == 1:
        return digits
    while group:
        starts, group = starts | group, group << 3 & third_or_later
    return starts


cdef inline uint64_t space_starts(const ByteMasks* bytes, uint64_t taken, uint64_t takers) noexcept nogil:
    """Where words start within whitespace, for the patterns that cut it after its last newline.

    `taken` marks the newlines that already belong to the symbols before them. `takers` marks the bytes before which
    the last blank is split off. A blank is whitespace other than a newline, and it is `inner` if a newline is still to
    come in the same run.

        text                  aN_N__b
        first                 .1.....
        inner                 ..1....
        after_last_newline    ....1..
        before_taker          .....1.      "a", "N_N", "_", "_b"
    """
    cdef uint64_t blanks = bytes.whitespace & ~bytes.newline, inner = 0, more = blanks & bytes.newline >> 1
    while more:
        inner, more = inner | more, blanks & more >> 1
    cdef uint64_t first = run_starts(bytes.whitespace & ~taken)
    cdef uint64_t after_last_newline = bytes.newline << 1 & ~inner, before_taker = takers >> 1
    return first | blanks & (after_last_newline | before_taker)


cdef inline uint64_t gpt2_starts(const Scan* scan, size_t at, Block* block) noexcept nogil:
    """A word is a run of letters, of digits or of other characters, with the one space before it.

        text            Hi__you_42!
        runs            1...1...1.1
        unspaced        1.........1
        first_spaces    ..1....1...
        last_spaces     ...1...1...
        starts          1.11...1..1      "Hi", "_", "_you", "_42", "!"
    """
    cdef uint64_t spaces = block.bytes.whitespace, letters = block.upper | block.lower | block.caseless
    cdef uint64_t runs = run_starts(letters) | run_starts(block.bytes.digit) | run_starts(block.other | block.mark)
    cdef uint64_t unspaced = runs & ~(block.bytes.space << 1)
    cdef uint64_t first_spaces = run_starts(spaces), last_spaces = spaces & ~spaces >> 1
    cdef uint64_t starts = unspaced | first_spaces | last_spaces
    return with_contractions(scan, at, starts, block.bytes.apostrophe & starts, False, False)


cdef inline uint64_t prefixed_starts(const Scan* scan, size_t at, Block* block, Family family) noexcept nogil:
    """For cl100k and o200k. Letters take one blank or one lone symbol before them as a prefix. Symbols take one space
    before them, and the newlines after them.

        text             f(x)_+=_y;Nz
        taken            ..........1.
        symbol_starts    .1.1.....1..
        prefixes         .1.11..1.1..
        letter_starts    1..........1
        space_starts     ....1..1....
        starts           11.11..1.1.1      "f", "(x", ")", "_+=", "_y", ";N", "z"
    """
    cdef const ByteMasks* bytes = &block.bytes
    cdef uint64_t marks = block.mark if family == O200K or scan.letters & MARK else 0
    cdef uint64_t letters = block.upper | block.lower | block.caseless | marks
    cdef uint64_t symbols = (block.other | block.mark) & ~marks
    cdef uint64_t taken = runs_from(symbols << 1, bytes.newline)
    cdef uint64_t symbol_starts = run_starts(symbols) & ~(bytes.space << 1)
    cdef uint64_t prefixes = whole_chars(symbol_starts, bytes.continuation) | bytes.whitespace & ~bytes.newline
    cdef uint64_t letter_starts = run_starts(letters) & ~(prefixes << 1)
    cdef uint64_t starts = symbol_starts | letter_starts | digit_starts(scan, bytes.digit)
    starts |= space_starts(bytes, taken, ~bytes.whitespace)
    if family == CL100K:
        return with_contractions(scan, at, starts, bytes.apostrophe & starts, True, False)
    # o200k also starts a word at a capital after a small letter. It has three cases that depend on more context.
    starts |= block.upper & block.lower << 1
    cdef uint64_t capital_after_caseless = block.upper & (block.caseless | marks) << 1
    cdef uint64_t mark_after_symbol = marks & symbols << 1, slash_after_newline = bytes.slash & taken << 1
    block.hard |= capital_after_caseless | mark_after_symbol | slash_after_newline
    return with_contractions(scan, at, starts, bytes.apostrophe & letters << 1 if scan.contractions else 0, True, True)


cdef inline uint64_t deepseek_starts(const Scan* scan, Block* block) noexcept nogil:
    """Like cl100k, except that a symbol is a prefix only if it is ASCII, and then takes only ASCII letters.

        text             a.bcéé_d      "é" has two bytes.
        symbol_starts    .1......
        after_symbol     ..11....
        letter_starts    1.......
        after_ascii      ....1...      "a", ".bc", "é", and from space_starts "_d"
    """
    cdef const ByteMasks* bytes = &block.bytes
    cdef uint64_t letters = block.upper | block.lower | block.caseless | block.mark
    cdef uint64_t blanks = bytes.whitespace & ~bytes.newline, taken = runs_from(block.symbol << 1, bytes.newline)
    cdef uint64_t symbol_starts = run_starts(block.symbol) & ~(bytes.space << 1)
    cdef uint64_t after_symbol = runs_from((symbol_starts & ~bytes.lead) << 1, bytes.upper | bytes.lower)
    cdef uint64_t letter_starts = run_starts(letters) & ~(blanks << 1 | after_symbol)
    cdef uint64_t after_ascii = after_symbol << 1 & ~after_symbol
    # The pattern has no rule for these characters, so word_ends.pxd must find where it next matches.
    block.hard |= block.other & ~block.symbol | (0 if scan.digits_first else bytes.digit)
    cdef uint64_t starts = symbol_starts | letter_starts | after_ascii | digit_starts(scan, bytes.digit)
    return starts | space_starts(bytes, taken, ~(bytes.whitespace | bytes.digit))


cdef inline uint64_t certain_ends(const Scan* scan, Family family, size_t at) noexcept nogil:
    """Marks where words end, but only where nothing further on could change that. Returns 0 if it is sure of none.

    A word ends where the next starts. How whitespace is cut depends on what follows it, so the marks stop just after
    the last `solid` byte, which is one that is not whitespace. Here "²" is hard:

        text           to_be__²
        starts         1.1..11.
        before_hard    1111111.      Subtracting 1 from the lowest hard bit sets every bit below it.
        solid          11.11...
        decided        111111..
        result         ..1..1..      Bit 0 starts the first word, and ends none.
    """
    cdef size_t size = scan.end - at
    cdef uint64_t starts, solid, inside = bits_below(size)
    cdef Block block = read_block(scan, at, inside)
    if family == GPT2:
        starts = gpt2_starts(scan, at, &block)
    elif family == CL100K or family == O200K:
        starts = prefixed_starts(scan, at, &block, family)
    else:
        starts = deepseek_starts(scan, &block)
    cdef uint64_t first_hard = block.hard & -block.hard, before_hard = first_hard - 1
    inside &= before_hard
    solid = inside & ~block.bytes.whitespace
    if not solid:
        return 0
    cdef uint64_t decided = bits_below(highest_bit(solid) + 2)
    starts &= inside & decided & ~1ULL
    # If the text ends in this block on a solid byte, its last word ends there too.
    return starts | 1ULL << size if size < 64 and solid >> (size - 1) else starts

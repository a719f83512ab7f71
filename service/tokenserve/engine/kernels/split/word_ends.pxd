# The common split patterns as plain loops, which take linear time and need no backtracking and no stack. Each `skip`
# and `_end` function returns where the match that starts at `at` ends. engine/patterns/known.py has the patterns.
from libc.stdint cimport uint8_t, uint16_t, uint32_t

from ..base.utf8 cimport read_char

cdef enum:  # Each class of characters is one bit, so that `kind & (LETTER | MARK)` tests for several at once.
    UPPER = 1
    LOWER = 2
    CASELESS = 4
    MARK = 8
    NUMBER = 16
    SPACE = 32
    NEWLINE = 64
    SYMBOL = 128  # This includes punctuation.
    OTHER = 256   # The table has 0 for these. read_class changes that, so that 0 can mean the end of the text.
    HAN = 512     # Only Kimi's table has this. A Han letter has no other bit, and the rest add NUMBER or SYMBOL.
    LETTER = UPPER | LOWER | CASELESS
    WHITESPACE = SPACE | NEWLINE

cdef enum Family:
    GPT2
    CL100K
    O200K
    DEEPSEEK

ctypedef struct Scan:
    const uint8_t* data
    size_t end
    const uint16_t* class_of
    uint16_t letters        # The classes that count as letters: LETTER, and in some patterns MARK.
    size_t max_digits       # The most digits in one word: 1 or 3.
    bint contractions       # For O200K: whether a word keeps a following 's, 'll and so on.
    bint whole_final_space  # Whether whitespace that ends the text is one word, even if it has newlines.
    bint digits_first       # DeepSeek cuts digits out before its pattern runs, so a digit acts like the text's end.
    bint slashes            # For O200K: whether symbols keep slashes among the newlines after them.


cdef inline uint16_t read_class(const Scan* scan, size_t* at) noexcept nogil:
    """Returns the class of the next character and moves past it. At the end of the text it returns 0."""
    cdef uint32_t code
    if at[0] >= scan.end:
        return 0
    at[0] += read_char(scan.data + at[0], &code)
    return scan.class_of[code] or <uint16_t>OTHER


cdef inline uint16_t class_at(const Scan* scan, size_t at) noexcept nogil:
    return read_class(scan, &at)


cdef inline size_t skip(const Scan* scan, size_t at, uint16_t classes) noexcept nogil:
    cdef size_t after = at
    while read_class(scan, &after) & classes:
        at = after
    return at


cdef inline size_t skip_digits(const Scan* scan, size_t at) noexcept nogil:
    cdef size_t after = at, digits = 0
    while digits < scan.max_digits and read_class(scan, &after) & NUMBER:
        at, digits = after, digits + 1
    return at


cdef inline size_t skip_contraction(const Scan* scan, size_t at, bint any_case) noexcept nogil:
    """Skips 's, 't, 'm, 'd, 're, 've or 'll. Returns `at` if none of them is there."""
    if at + 1 >= scan.end or scan.data[at] != c"'":
        return at
    cdef uint8_t fold = 0x20 if any_case else 0  # This bit makes an ASCII letter small: "S" (0x53) becomes "s" (0x73).
    cdef uint8_t first = scan.data[at + 1] | fold
    if first in b"stmd":
        return at + 2
    if at + 2 >= scan.end:
        return at
    cdef uint8_t second = scan.data[at + 2] | fold
    if second == c"e" and first in b"rv" or first == c"l" and second == c"l":
        return at + 3
    # A regex that ignores case also takes the long s, U+017F, for an s.
    return at + 3 if any_case and scan.data[at + 1] == 0xC5 and scan.data[at + 2] == 0xBF else at


cdef inline size_t skip_spaces(const Scan* scan, size_t start, bint cut_at_newline) noexcept nogil:
    """Skips a run of whitespace, but leaves its last character to the next word: "a   b" is "a", "  " and " b".

    With `cut_at_newline`, a run that has newlines ends after the last of them instead.
    """
    cdef size_t at = start, after = start, last = start, line_end = 0
    cdef uint16_t kind = read_class(scan, &after)
    while kind & WHITESPACE:
        last, at = at, after
        if kind == NEWLINE:
            line_end = at
        kind = read_class(scan, &after)
    if cut_at_newline and line_end and not (scan.whole_final_space and at == scan.end):
        return line_end
    return at if at == scan.end or last == start or scan.digits_first and kind == NUMBER else last


cdef inline size_t skip_symbols(const Scan* scan, size_t at, uint16_t symbols, bint slashes) noexcept nogil:
    at = skip(scan, at, symbols)
    while at < scan.end and (scan.data[at] in b"\r\n" or slashes and scan.data[at] == c"/"):
        at += 1
    return at


cdef inline size_t gpt2_end(const Scan* scan, size_t at) noexcept nogil:
    cdef size_t after = skip_contraction(scan, at, False)
    if after > at:
        return after
    after += scan.data[at] == c" " and at + 1 < scan.end
    cdef uint16_t kind = read_class(scan, &after)
    if kind & LETTER:
        return skip(scan, after, LETTER)
    if kind & WHITESPACE:
        return skip_spaces(scan, at, False)
    return skip(scan, after, NUMBER if kind == NUMBER else MARK | SYMBOL | OTHER)


cdef inline size_t cl100k_end(const Scan* scan, size_t at) noexcept nogil:
    cdef size_t after = skip_contraction(scan, at, True)
    if after > at:
        return after
    cdef uint16_t symbols = (MARK | SYMBOL | OTHER) & ~scan.letters
    cdef uint16_t kind = read_class(scan, &after)
    if kind == NUMBER:
        return skip_digits(scan, at)
    cdef uint16_t following = class_at(scan, after)
    if kind & scan.letters or kind != NEWLINE and following & scan.letters:
        return skip(scan, after, scan.letters)
    if kind & symbols or scan.data[at] == c" " and following & symbols:
        return skip_symbols(scan, after, symbols, False)
    return skip_spaces(scan, at, True)


cdef inline size_t skip_cased_word(const Scan* scan, size_t at) noexcept nogil:
    """Skips capitals and then small letters, so that "parseHTTPServer" is "parse" and "HTTPServer".

    Caseless letters and marks count as either. If no small letter follows the capitals, the regex would backtrack to
    the last caseless one, so `caseless_end` remembers where that ended.
    """
    cdef size_t after = at, caseless_end = 0
    cdef uint16_t kind = read_class(scan, &after)
    while kind & (UPPER | CASELESS | MARK):
        at = after
        if kind != UPPER:
            caseless_end = at
        kind = read_class(scan, &after)
    if kind == LOWER:
        at = skip(scan, after, LOWER | CASELESS | MARK)
    elif caseless_end:
        at = caseless_end
    return skip_contraction(scan, at, True) if scan.contractions else at


cdef inline size_t o200k_end(const Scan* scan, size_t at) noexcept nogil:
    cdef size_t after = at
    cdef uint16_t kind = read_class(scan, &after)
    if kind & (LETTER | MARK):
        return skip_cased_word(scan, at)
    if kind & HAN:
        return skip(scan, after, HAN)
    if kind == NUMBER:
        return skip_digits(scan, at)
    cdef uint16_t following = class_at(scan, after)
    if kind != NEWLINE and following & (LETTER | MARK):
        return skip_cased_word(scan, after)
    if kind & (SYMBOL | OTHER) or scan.data[at] == c" " and following & (SYMBOL | OTHER):
        return skip_symbols(scan, after, MARK | SYMBOL | OTHER, scan.slashes)
    return skip_spaces(scan, at, True)


cdef inline bint is_ascii_letter(const Scan* scan, size_t at) noexcept nogil:
    return at < scan.end and c"a" <= scan.data[at] | 0x20 <= c"z"


cdef inline size_t deepseek_end(const Scan* scan, size_t at) noexcept nogil:
    cdef size_t after = at
    cdef uint16_t kind = read_class(scan, &after)
    cdef uint16_t following = class_at(scan, after), unmatched = OTHER if scan.digits_first else NUMBER | OTHER
    if kind == NUMBER and scan.digits_first:
        return skip_digits(scan, at)
    if kind == SYMBOL and scan.data[at] < 0x80 and is_ascii_letter(scan, after):
        while is_ascii_letter(scan, after):
            after += 1
        return after
    if kind & (LETTER | MARK) or not kind & (NEWLINE | SYMBOL) and following & (LETTER | MARK):
        return skip(scan, after, LETTER | MARK)
    if kind == SYMBOL or scan.data[at] == c" " and following == SYMBOL:
        return skip_symbols(scan, after, SYMBOL, False)
    if kind & WHITESPACE:
        return skip_spaces(scan, at, True)
    # The pattern matches nothing here, so the piece lasts until it matches again.
    at = after
    while read_class(scan, &after) & unmatched and not class_at(scan, after) & (LETTER | MARK):
        at = after
    return at


cdef inline size_t word_end(const Scan* scan, Family family, size_t at) noexcept nogil:
    if family == GPT2:
        return gpt2_end(scan, at)
    if family == CL100K:
        return cl100k_end(scan, at)
    return o200k_end(scan, at) if family == O200K else deepseek_end(scan, at)

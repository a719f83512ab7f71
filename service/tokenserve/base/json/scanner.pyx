"""Looks at JSON without parsing it: its size and depth, where it can be cut, and its lone surrogates."""

from libc.stdint cimport uint8_t
from libc.string cimport memchr, memcpy

cdef enum:
    RELEASE_GIL_FROM = 1 << 18  # Less takes less time than getting the GIL back from a busy thread.
    STRING_BYTES_PER_VALUE = 64  # This much of a string takes about as long to parse as one small value.
    ESCAPE_SIZE = 6  # A backslash, the letter u, and four digits.

cdef enum Half:
    NEITHER
    HIGH
    LOW

ctypedef struct Shape:
    Py_ssize_t deepest, objects, commas, most_digits


cpdef (Py_ssize_t, Py_ssize_t, Py_ssize_t, Py_ssize_t) measure(body) except *:
    """Sizes up a JSON body without parsing it, so that one that would be too costly to parse can be refused.

    Returns how deep it nests, how many arrays, objects and strings it has together, how many commas it has outside
    strings, and its longest run of digits there. For b'{"a":[1,25]}' that is (2, 3, 1, 2).
    """
    cdef const uint8_t* at = body
    cdef const uint8_t* end = at + len(body)
    cdef Shape shape
    if end - at < RELEASE_GIL_FROM:
        shape = shape_of(at, end)
    else:
        with nogil:
            shape = shape_of(at, end)
    return shape.deepest, shape.objects, shape.commas, shape.most_digits


cdef Shape shape_of(const uint8_t* at, const uint8_t* end) noexcept nogil:
    cdef Shape shape = Shape(0, 0, 0, 0)
    cdef Py_ssize_t depth = 0, digits = 0
    while at < end:
        digits = digits + 1 if c"0" <= at[0] <= c"9" else 0
        if digits:
            shape.most_digits = max(shape.most_digits, digits)
        elif at[0] == c'"':
            at = closing_quote(at + 1, end)
            shape.objects += 1
        elif at[0] in b"[{":
            depth += 1
            shape.objects += 1
            shape.deepest = max(shape.deepest, depth)
        elif at[0] in b"]}":
            depth -= 1
        elif at[0] == c",":
            shape.commas += 1
        at += 1
    return shape


def next_cut(body, size_t start, size_t most_values):
    """Finds where to cut an array or an object, so that the members from `start` can be parsed as one short piece.

    It returns the position of one of three things, or the body's length if it finds none:

        [1, 2, [3, 4, 5, 6], 7]
             ^                   The last comma before the piece would have over `most_values` values.
               ^                 The opening bracket, or quote, of a first member that is too long by itself.
                              ^  The closing bracket, if all that is left is short.

    A long string counts as many values. A key is never cut.
    """
    cdef const uint8_t* data = body
    cdef const uint8_t* end = data + len(body)
    cdef const uint8_t* at = data + min(start, <size_t>len(body))
    cdef const uint8_t* comma = NULL
    cdef const uint8_t* opening = NULL
    cdef const uint8_t* quote
    cdef size_t depth = 0, values = 0
    with nogil:
        while at < end:
            if at[0] == c'"':
                quote, at = at, closing_quote(at + 1, end)
                values += 1 + (at - quote) // STRING_BYTES_PER_VALUE
                if values > most_values and comma == NULL and not depth and not is_key(at + 1, end):
                    at = quote
                    break
            elif at[0] in b"[{":
                opening = opening if depth else at
                depth, values = depth + 1, values + 1
            elif at[0] in b"]}":
                if not depth:
                    break
                depth -= 1
            elif at[0] == c",":
                comma = comma if depth else at
                values += 1
            if values > most_values and (comma != NULL or depth):
                at = comma if comma != NULL else opening
                break
            at += 1
    return at - data


def next_string_cut(body, size_t start, size_t most_values):
    """Finds where to cut a string, so that its characters from `start` can be parsed as one short piece.

    That is its closing quote if it is near, and never inside an escape, a surrogate pair or a character's bytes.
    """
    cdef const uint8_t* data = body
    cdef const uint8_t* end = data + len(body)
    cdef const uint8_t* at = data + min(start, <size_t>len(body))
    cdef size_t far = start + most_values * STRING_BYTES_PER_VALUE
    with nogil:
        while at < end and at[0] != c'"' and (<size_t>(at - data) < far or at[0] & 0xC0 == 0x80):
            if at[0] != c"\\":
                at += 1
            elif surrogate_half(at, end) == HIGH and surrogate_half(at + ESCAPE_SIZE, end) == LOW:
                at += 2 * ESCAPE_SIZE
            else:
                at += min(ESCAPE_SIZE if end - at > 1 and at[1] == c"u" else 2, end - at)
    return at - data


def mend_surrogates(bytearray body not None):
    r"""Rewrites each escape of a lone surrogate, such as \ud800, as \ufffd, in place. Returns whether it found any."""
    cdef uint8_t* at = body
    cdef uint8_t* end = at + len(body)
    cdef bint mended = False
    with nogil:
        while at < end:
            if at[0] != c"\\":
                at += 1
            elif surrogate_half(at, end) == HIGH and surrogate_half(at + ESCAPE_SIZE, end) == LOW:
                at += 2 * ESCAPE_SIZE
            else:
                if surrogate_half(at, end) != NEITHER:
                    memcpy(at + 2, b"fffd", 4)
                    mended = True
                at += 2
    return mended


cdef inline Half surrogate_half(const uint8_t* at, const uint8_t* end) noexcept nogil:
    if end - at < ESCAPE_SIZE or at[0] != c"\\" or at[1] != c"u" or at[2] not in b"dD":
        return NEITHER
    if at[4] not in b"0123456789abcdefABCDEF" or at[5] not in b"0123456789abcdefABCDEF":
        return NEITHER
    return HIGH if at[3] in b"89abAB" else LOW if at[3] in b"cdefCDEF" else NEITHER


cdef inline bint is_key(const uint8_t* after, const uint8_t* end) noexcept nogil:
    while after < end and after[0] in b" \t\r\n":
        after += 1
    return after < end and after[0] == c":"


cdef inline const uint8_t* closing_quote(const uint8_t* at, const uint8_t* end) noexcept nogil:
    """Finds the quote that ends a string, or the last byte. A quote after an odd number of backslashes is escaped."""
    cdef size_t backslashes
    while True:
        at = <const uint8_t*>memchr(at, c'"', end - at)
        if at == NULL:
            return end - 1
        backslashes = 0
        while (at - backslashes - 1)[0] == c"\\":
            backslashes += 1
        if not backslashes & 1:
            return at
        at += 1

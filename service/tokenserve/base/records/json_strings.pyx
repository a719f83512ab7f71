"""Takes one field's strings out of JSON Lines, without the GIL and without making Python objects.

It accepts only what is sure to read the same in `json_values.json_lines`. It gives up on anything else, valid or not,
and leaves that reader to find the value or the fault.
"""

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy


cdef extern from *:
    int trailing_zeros "__builtin_ctzll"(uint64_t) nogil

cdef enum:
    MOST_DEPTH = 64
    MOST_DIGITS = 100
    SHORTEST_ROW = 7  # {"":""}
    QUOTE = 0x22
    BACKSLASH = 0x5C
    NOT_HEX = 0x10000

# The lines must end with this. A line end stops every scan, so no read of a few bytes needs a bounds check.
PADDING = b"\n" * 16

cdef uint64_t EACH_BYTE = 0x0101010101010101
cdef uint8_t[256] ESCAPED
cdef uint32_t[256] HEX
for byte in range(256):
    ESCAPED[byte] = dict(zip(b'"\\/bfnrt', b'"\\/\b\f\n\r\t')).get(byte, 0)
    HEX[byte] = int(chr(byte), 16) if byte in b"0123456789abcdefABCDEF" else NOT_HEX

ctypedef const uint8_t* Place  # A function that returns one gives the end of what it read, or NULL to give up.

ctypedef struct Scan:
    Place key
    size_t key_size
    uint8_t* texts   # Where the field's next string goes.
    uint8_t* others  # Where any other string goes. They are kept only to check their UTF-8.
    bint is_null


def field_strings(bytes lines not None, bytes key not None):
    """Returns the strings end to end, their int64 offsets and the number of nulls, or None if it gives up.

    The strings' UTF-8 is not checked.
    """
    if not lines.endswith(PADDING):
        raise ValueError("the lines must end with PADDING")
    cdef bytes texts = PyBytes_FromStringAndSize(NULL, len(lines)), others = PyBytes_FromStringAndSize(NULL, len(lines))
    cdef bytes offsets = PyBytes_FromStringAndSize(NULL, (len(lines) // SHORTEST_ROW + 1) * sizeof(int64_t))
    cdef int64_t* ends = <int64_t*><char*>offsets
    cdef uint8_t* first = texts
    cdef Scan scan = Scan(key, len(key), first, others, False)
    cdef Place at = lines
    cdef Place end = at + len(lines)
    cdef size_t rows = 0, nulls = 0
    ends[0] = 0
    with nogil:
        while at != NULL and at < end:
            at = after_spaces(at)
            if is_line_end(at[0]):
                at += 1
                continue
            at = read_row(&scan, at)
            if at != NULL and scan.is_null:
                nulls += 1
            elif at != NULL:
                rows += 1
                ends[rows] = scan.texts - first
    if at == NULL:
        return None
    try:
        PyUnicode_DecodeUTF8(others, scan.others - <uint8_t*>others, NULL)
    except UnicodeDecodeError:
        return None
    return memoryview(texts)[:ends[rows]], offsets[:(rows + 1) * sizeof(int64_t)], nulls


cdef Place read_row(Scan* scan, Place at) noexcept nogil:
    cdef size_t found = 0
    cdef uint8_t* name
    if at[0] != c"{":
        return NULL
    while True:
        name = scan.others
        at = read_name(scan, after_spaces(at + 1))
        if at == NULL:
            return NULL
        if scan.others - name == scan.key_size + 1 and memcmp(name, scan.key, scan.key_size) == 0:
            found += 1
            scan.is_null = at[0] != QUOTE
            at = after_word(at, b"null", 4) if scan.is_null else read_string(at, &scan.texts)
        else:
            at = skip_value(scan, at, 0)
        if at == NULL:
            return NULL
        at = after_spaces(at)
        if at[0] != c",":
            break
    if at[0] != c"}" or found != 1:
        return NULL
    at = after_spaces(at + 1)
    return at if is_line_end(at[0]) else NULL


cdef Place read_name(Scan* scan, Place at) noexcept nogil:
    """Reads up to the member's value."""
    at = skip_string(scan, at) if at[0] == QUOTE else NULL
    if at == NULL:
        return NULL
    at = after_spaces(at)
    return after_spaces(at + 1) if at[0] == c":" else NULL


cdef Place skip_value(Scan* scan, Place at, size_t depth) noexcept nogil:
    if at[0] == QUOTE:
        return skip_string(scan, at)
    if at[0] == c"{" or at[0] == c"[":
        return skip_container(scan, at, depth + 1) if depth < MOST_DEPTH else NULL
    if at[0] == c"t":
        return after_word(at, b"true", 4)
    if at[0] == c"f":
        return after_word(at, b"false", 5)
    if at[0] == c"n":
        return after_word(at, b"null", 4)
    return after_word(at, b"NaN", 3) if at[0] == c"N" else skip_number(at)


cdef Place skip_container(Scan* scan, Place at, size_t depth) noexcept nogil:
    cdef bint is_object = at[0] == c"{"
    cdef uint8_t closing = c"}" if is_object else c"]"
    at = after_spaces(at + 1)
    if at[0] == closing:
        return at + 1
    while True:
        if is_object:
            at = read_name(scan, at)
        if at != NULL:
            at = skip_value(scan, at, depth)
        if at == NULL:
            return NULL
        at = after_spaces(at)
        if at[0] != c",":
            return at + 1 if at[0] == closing else NULL
        at = after_spaces(at + 1)


cdef Place skip_number(Place at) noexcept nogil:
    at += at[0] == c"-"
    at = at + 1 if at[0] == c"0" else after_digits(at)
    if at != NULL and at[0] == c".":
        at = after_digits(at + 1)
    if at != NULL and (at[0] == c"e" or at[0] == c"E"):
        at = after_digits(at + 1 + (at[1] == c"+" or at[1] == c"-"))
    return at


cdef inline Place after_digits(Place at) noexcept nogil:
    cdef size_t count = 0
    while c"0" <= at[count] <= c"9":
        count += 1
    return at + count if 0 < count <= MOST_DIGITS else NULL


cdef inline Place after_word(Place at, const char* word, size_t size) noexcept nogil:
    return at + size if memcmp(at, word, size) == 0 else NULL


cdef inline Place after_spaces(Place at) noexcept nogil:
    while at[0] == c" " or at[0] == c"\t":
        at += 1
    return at


cdef inline bint is_line_end(uint8_t byte) noexcept nogil:
    return byte == c"\n" or byte == c"\r"


cdef inline Place skip_string(Scan* scan, Place at) noexcept nogil:
    at = read_string(at, &scan.others)
    # Without a byte between them, the halves of a character in two strings would pass for a whole one.
    scan.others[0] = QUOTE
    scan.others += 1
    return at


cdef Place read_string(Place at, uint8_t** target) noexcept nogil:
    """Writes the string without its escapes, and moves the target past it. It copies 8 bytes at a time."""
    cdef uint8_t* out = target[0]
    cdef uint64_t word, stops, ones = EACH_BYTE
    cdef size_t plain
    at += 1
    while True:
        memcpy(&word, at, 8)
        memcpy(out, &word, 8)
        # A subtraction borrows at a quote, a backslash or a control character. The lowest such bit is exact.
        stops = ((word ^ ones * QUOTE) - ones) | ((word ^ ones * BACKSLASH) - ones) | (word - ones * 0x20)
        stops &= ~word & ones * 0x80
        if not stops:
            at += 8
            out += 8
            continue
        plain = trailing_zeros(stops) >> 3
        at += plain
        out += plain
        if at[0] == QUOTE:
            target[0] = out
            return at + 1
        if at[0] != BACKSLASH:
            return NULL
        while at[0] == BACKSLASH:
            if ESCAPED[at[1]]:
                out[0] = ESCAPED[at[1]]
                at += 2
                out += 1
            else:
                at = read_code_point(at, &out)
                if at == NULL:
                    return NULL


cdef inline Place read_code_point(Place at, uint8_t** out) noexcept nogil:
    cdef uint32_t low, code = escaped_unit(at)
    if code >= NOT_HEX:
        return NULL
    if 0xD800 <= code < 0xE000:
        at += 6
        low = escaped_unit(at)
        if code >= 0xDC00 or not 0xDC00 <= low < 0xE000:
            return NULL
        code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00)
    out[0] += write_utf8(code, out[0])
    return at + 6


cdef inline uint32_t escaped_unit(Place at) noexcept nogil:
    """NOT_HEX or more, unless there is a backslash, a u and four hexadecimal digits."""
    if at[0] != BACKSLASH or at[1] != c"u":
        return NOT_HEX
    return HEX[at[2]] << 12 | HEX[at[3]] << 8 | HEX[at[4]] << 4 | HEX[at[5]]


cdef inline size_t write_utf8(uint32_t code, uint8_t* out) noexcept nogil:
    if code < 0x80:
        out[0] = code
        return 1
    if code < 0x800:
        out[0], out[1] = 0xC0 | code >> 6, 0x80 | code & 0x3F
        return 2
    if code < 0x10000:
        out[0], out[1], out[2] = 0xE0 | code >> 12, 0x80 | code >> 6 & 0x3F, 0x80 | code & 0x3F
        return 3
    out[0], out[1] = 0xF0 | code >> 18, 0x80 | code >> 12 & 0x3F
    out[2], out[3] = 0x80 | code >> 6 & 0x3F, 0x80 | code & 0x3F
    return 4

# Text inside the engine is always valid UTF-8, so only valid_size checks anything.
#
#     up to U+007F      0xxxxxxx                                The x's are the code point's bits, highest first.
#     up to U+07FF      110xxxxx 10xxxxxx                       "é", U+00E9, is 110.00011 10.101001, or C3 A9.
#     up to U+FFFF      1110xxxx 10xxxxxx 10xxxxxx              The first byte is the "lead", and the others are
#     up to U+10FFFF    11110xxx 10xxxxxx 10xxxxxx 10xxxxxx     "continuations".
from libc.stdint cimport uint8_t, uint32_t

cdef enum:
    CODE_POINTS = 0x110000
    REPLACEMENT = 0xFFFD


cdef inline bint is_continuation(uint8_t byte) noexcept nogil:
    return (byte & 0xC0) == 0x80


cdef inline size_t char_size(uint8_t lead) noexcept nogil:
    return 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)


cdef inline size_t char_start(const uint8_t* data, size_t at) noexcept nogil:
    while is_continuation(data[at]):
        at -= 1
    return at


cdef inline size_t read_char(const uint8_t* data, uint32_t* code) noexcept nogil:
    """Decodes one character into `code`, and returns its size in bytes."""
    cdef uint32_t lead = data[0]
    if lead < 0x80:
        code[0] = lead
        return 1
    if lead < 0xE0:
        code[0] = (lead & 0x1F) << 6 | (data[1] & 0x3F)
        return 2
    if lead < 0xF0:
        code[0] = (lead & 0x0F) << 12 | (data[1] & 0x3F) << 6 | (data[2] & 0x3F)
        return 3
    code[0] = (lead & 0x07) << 18 | (data[1] & 0x3F) << 12 | (data[2] & 0x3F) << 6 | (data[3] & 0x3F)
    return 4


cdef inline uint32_t char_at(const uint8_t* data) noexcept nogil:
    cdef uint32_t code
    read_char(data, &code)
    return code


cdef inline size_t write_char(uint8_t* out, uint32_t code) noexcept nogil:
    if code < 0x80:
        out[0] = code
        return 1
    if code < 0x800:
        out[0] = 0xC0 | code >> 6
        out[1] = 0x80 | (code & 0x3F)
        return 2
    if code < 0x10000:
        out[0] = 0xE0 | code >> 12
        out[1] = 0x80 | (code >> 6 & 0x3F)
        out[2] = 0x80 | (code & 0x3F)
        return 3
    out[0] = 0xF0 | code >> 18
    out[1] = 0x80 | (code >> 12 & 0x3F)
    out[2] = 0x80 | (code >> 6 & 0x3F)
    out[3] = 0x80 | (code & 0x3F)
    return 4


cdef inline uint8_t first_byte(uint32_t code) noexcept nogil:
    cdef uint8_t[4] encoded
    write_char(encoded, code)
    return encoded[0]


cdef inline size_t count_chars(const uint8_t* data, size_t size) noexcept nogil:
    cdef size_t at, count = 0
    for at in range(size):
        count += not is_continuation(data[at])
    return count


cdef inline size_t valid_size(const uint8_t* data, size_t size) noexcept nogil:
    """The size of the character that these bytes start with, or 0 if they do not start with valid UTF-8."""
    cdef size_t at, needed = char_size(data[0])
    cdef uint32_t code
    if data[0] < 0x80:
        return 1
    if data[0] < 0xC2 or data[0] > 0xF4 or needed > size:
        return 0
    for at in range(1, needed):
        if not is_continuation(data[at]):
            return 0
    code = char_at(data)
    if needed == 3 and (code < 0x800 or 0xD800 <= code <= 0xDFFF):
        return 0
    if needed == 4 and not 0x10000 <= code < CODE_POINTS:
        return 0
    return needed


cdef inline bint is_whitespace(uint32_t code) noexcept nogil:
    """Unicode's White_Space property, which is the same in every version that the reference libraries use."""
    if code < 0x1680:
        return code == 0x20 or 0x09 <= code <= 0x0D or code == 0x85 or code == 0xA0
    return 0x2000 <= code <= 0x200A or code in (0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000)


cdef inline size_t skip_whitespace(const uint8_t* data, size_t at, size_t end) noexcept nogil:
    while at < end and is_whitespace(char_at(data + at)):
        at += char_size(data[at])
    return at


cdef inline size_t skip_whitespace_back(const uint8_t* data, size_t start, size_t at) noexcept nogil:
    while at > start and is_whitespace(char_at(data + char_start(data, at - 1))):
        at = char_start(data, at - 1)
    return at

# The characters of Python strings.
#
# Unlike UTF-8, a Python string may hold surrogates:
#
#             15       10 9          0
#     high   [  110110   |  ten bits  ]     A high one and then a low one stand for 0x10000 plus their twenty bits.
#     low    [  110111   |  ten bits  ]     D83D DE00 is 0x10000 + (0x03D << 10 | 0x200), or U+1F600.
from libc.stdint cimport uint32_t

from tokenserve.base.string_views cimport String, unit_at

from .utf8 cimport REPLACEMENT

cdef enum:
    SURROGATE_PREFIX = 0b11011
    HIGH_PREFIX = 0b110110
    LOW_PREFIX = 0b110111
    UNCHECKED_UTF8 = 0  # As a String's width, this marks bytes from outside Python. Only to_utf8 takes those.


cdef inline bint starts_pair(const String* text, size_t at) noexcept nogil:
    return unit_at(text, at) >> 10 == HIGH_PREFIX and at + 1 < text.length and unit_at(text, at + 1) >> 10 == LOW_PREFIX


cdef inline size_t read_code(const String* text, size_t at, uint32_t* code) noexcept nogil:
    """Reads one character, and returns how many units it took. A lone surrogate is read as U+FFFD."""
    code[0] = unit_at(text, at)
    if code[0] >> 11 != SURROGATE_PREFIX:
        return 1
    if starts_pair(text, at):
        code[0] = 0x10000 + ((code[0] & 0x3FF) << 10 | (unit_at(text, at + 1) & 0x3FF))
        return 2
    code[0] = REPLACEMENT
    return 1

# Extended grapheme clusters, by the rules of Unicode annex 29.
from libc.stdint cimport uint8_t, uint16_t, uint32_t

from ..base.utf8 cimport read_char

cdef enum:  # In the order of unicode.GRAPHEME_CLASSES.
    OTHER
    PICTOGRAPHIC
    CONSONANT
    CR
    LF
    CONTROL
    PREPEND
    REGIONAL
    HANGUL_L
    HANGUL_V
    HANGUL_T
    HANGUL_LV
    HANGUL_LVT
    SPACING_MARK
    EXTEND
    INDIC_EXTEND
    LINKER
    JOINER


cdef inline bint continues_hangul(uint16_t left, uint16_t right) noexcept nogil:
    if left == HANGUL_L:
        return right in (HANGUL_L, HANGUL_V, HANGUL_LV, HANGUL_LVT)
    if left in (HANGUL_V, HANGUL_LV):
        return right in (HANGUL_V, HANGUL_T)
    return left in (HANGUL_T, HANGUL_LVT) and right == HANGUL_T


cdef inline size_t cluster_end(const uint16_t* class_of, const uint8_t* data, size_t at, size_t end) noexcept nogil:
    cdef uint32_t code
    cdef size_t size
    at += read_char(data + at, &code)
    cdef uint16_t right, left = class_of[code]
    cdef bint emoji = False, conjunct = False, linked = False, flag = False, after_joiner
    if CR <= left <= CONTROL:
        return at + (left == CR and at < end and data[at] == c"\n")
    while at < end:
        size = read_char(data + at, &code)
        right = class_of[code]
        if right == OTHER and left != PREPEND or CR <= right <= CONTROL:
            break
        after_joiner = emoji and left == JOINER
        emoji = left == PICTOGRAPHIC or emoji and EXTEND <= left <= LINKER
        conjunct = left == CONSONANT or conjunct and left >= INDIC_EXTEND
        linked = conjunct and left != CONSONANT and (linked or left == LINKER)
        flag = left == REGIONAL and not flag
        if not (
            right >= SPACING_MARK or left == PREPEND or continues_hangul(left, right)
            or after_joiner and right == PICTOGRAPHIC or linked and right == CONSONANT or flag and right == REGIONAL
        ):
            break
        left, at = right, at + size
    return at

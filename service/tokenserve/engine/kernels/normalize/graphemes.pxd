# Extended grapheme clusters, by the rules of Unicode annex 29.
from libc.stdint cimport uint8_t, uint16_t, uint32_t

from ..base.utf8 cimport read_char

cdef enum:  # After OTHER, these are in the order of unicode.GRAPHEME_CLASSES. cluster_end tests ranges of them.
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
    """Where the cluster that starts at `at` ends. `left` and `right` are the classes on each side of a possible end.

    Some rules look further back, so five flags describe the text up to and including `left`:

        emoji           It ends in a pictograph and any extending marks.
        after_joiner    It ends in such an emoji and a zero-width joiner, so a pictograph continues it (rule GB11).
        conjunct        It ends in an Indic consonant and any marks.
        linked          One of those marks is a linker, so a consonant continues it (GB9c).
        flag            It ends in an odd number of regional indicators, so another completes a flag (GB12, GB13).
    """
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

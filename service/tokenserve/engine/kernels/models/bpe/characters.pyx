"""Merges the bytes of whole characters in one step. Read characters.pxd first, for why that changes no token."""

cimport cython
from libc.stdint cimport uint64_t

from ...base.native cimport load16, load32
from ...tables.ids cimport ABSENT, ID_BITS, ID_MASK
from ...tables.pairs cimport left_of, pair_value, right_of, value_of
from ...tables.vocabulary cimport token_data, token_size
from .merges cimport Merges
from .short_words cimport EDGE, joined_id

cdef enum:
    THREE_BYTE_CODES = 1 << 16
    TWO_BYTE_CODES = 1 << 11
    LEAD_SHIFT = 2 * ID_BITS
    NO_LEAD = ABSENT + 1  # No pair has a lead this great.


# These four take a character's bytes as a little-endian number. Any may be passed, since a token need not be UTF-8.
cdef inline bint starts_two(uint32_t encoded) noexcept nogil:
    """Whether they begin 110xxxxx 10xxxxxx."""
    return encoded & 0xC0E0 == 0x80C0


cdef inline bint starts_three(uint32_t encoded) noexcept nogil:
    """Whether they begin 1110xxxx 10xxxxxx 10xxxxxx."""
    return encoded & 0xC0C0F0 == 0x8080E0


cdef inline size_t place_of_two(uint32_t encoded) noexcept nogil:
    """A character's index in the table. Those of two bytes have a range of their own, after all those of three."""
    return THREE_BYTE_CODES + ((encoded & 0x1F) << 6 | encoded >> 8 & 0x3F)


cdef inline size_t place_of_three(uint32_t encoded) noexcept nogil:
    return (encoded & 0x0F) << 12 | (encoded & 0x3F00) >> 2 | encoded >> 16 & 0x3F


cdef inline uint64_t entry_of(uint32_t first, uint32_t second, uint32_t last_rank) noexcept:
    return <uint64_t>(ABSENT - last_rank) << LEAD_SHIFT | <uint64_t>second << ID_BITS | first


cdef uint64_t entry_of_two(const Ranks* ranks, uint32_t left, uint32_t right) noexcept:
    cdef uint32_t rank = pair_value(&ranks.pairs, left, right)
    return 0 if rank == ABSENT else entry_of(joined_id(ranks, rank, left, right), EDGE, rank)


cdef uint64_t entry_of_three(const Ranks* ranks, uint32_t first, uint32_t second, uint32_t third) noexcept:
    cdef uint32_t left_rank = pair_value(&ranks.pairs, first, second)
    cdef uint32_t right_rank = pair_value(&ranks.pairs, second, third)
    cdef uint32_t rank = min(left_rank, right_rank)
    if rank == ABSENT:
        return 0
    cdef uint32_t left = joined_id(ranks, rank, first, second) if left_rank == rank else first
    cdef uint32_t right = third if left_rank == rank else joined_id(ranks, rank, second, third)
    cdef uint32_t next_rank = pair_value(&ranks.pairs, left, right)
    if next_rank == ABSENT:
        return entry_of(left, right, rank)
    return entry_of(joined_id(ranks, next_rank, left, right), EDGE, max(rank, next_rank))


@cython.final
cdef class CharacterMerges:
    @staticmethod
    def of(Merges merges not None, Vocabulary vocabulary not None, symbols):
        """The vocabulary is in raw bytes, and `symbols` lists the id of each byte."""
        cdef CharacterMerges tables = CharacterMerges()
        cdef uint32_t[256] symbol_of = symbols
        cdef const uint32_t* continuations = symbol_of + 0x80
        cdef size_t code
        tables._characters = Pages((THREE_BYTE_CODES + TWO_BYTE_CODES) * sizeof(uint64_t))
        tables._borders = Pages(256 * 256 * sizeof(Border))
        cdef uint64_t* characters = <uint64_t*>tables._characters.data
        for code in range(TWO_BYTE_CODES):
            characters[THREE_BYTE_CODES + code] = entry_of_two(
                &merges.view, symbol_of[0xC0 | code >> 6], continuations[code & 0x3F]
            )
        for code in range(THREE_BYTE_CODES):
            characters[code] = entry_of_three(
                &merges.view, symbol_of[0xE0 | code >> 12], continuations[code >> 6 & 0x3F], continuations[code & 0x3F]
            )
        tables._fill_borders(&merges.view, vocabulary)
        return tables

    def __reduce__(self):
        return CharacterMerges, (), (self._characters, self._borders)

    def __setstate__(self, state):
        self._characters, self._borders = state

    cdef uint32_t _least_lead_that_matters(self, const uint8_t* token, size_t size) noexcept:
        """A pair with this token belongs in the borders if it has at least this lead.

        A piece of a character may be a part of many, so all its pairs do. A whole character is a part only of itself.
        """
        cdef const uint64_t* characters = <uint64_t*>self._characters.data
        cdef uint32_t encoded = load32(token)
        if size == 2 and starts_two(encoded):
            return characters[place_of_two(encoded)] >> LEAD_SHIFT or NO_LEAD
        if size == 3 and starts_three(encoded):
            return characters[place_of_three(encoded)] >> LEAD_SHIFT or NO_LEAD
        is_piece = size == 1 and token[0] >= 0x80 or size == 2 and token[0] >= 0x80 and token[1] & 0xC0 == 0x80
        return 1 if is_piece else NO_LEAD

    cdef int _fill_borders(self, const Ranks* ranks, Vocabulary vocabulary) except -1:
        cdef size_t id, at, size = vocabulary.size
        cdef Pages pages = Pages((size + 1) * sizeof(uint32_t))
        cdef uint32_t* matters_from = <uint32_t*>pages.data
        cdef uint32_t left, right, lead
        cdef uint64_t slot
        cdef uint8_t last_byte
        cdef Border* border
        for id in range(size):
            matters_from[id] = self._least_lead_that_matters(token_data(vocabulary, id), token_size(vocabulary, id))
        matters_from[size] = NO_LEAD  # The ids of an empty slot are taken to be this one.
        for at in range(ranks.pairs.mask + 1):
            slot = ranks.pairs.slots[at]
            left, right, lead = min(left_of(slot), size), min(right_of(slot), size), ABSENT - value_of(slot)
            if lead < min(matters_from[left], matters_from[right]):
                continue
            if max(left, right) == size or not token_size(vocabulary, left) or not token_size(vocabulary, right):
                continue
            last_byte = token_data(vocabulary, left)[token_size(vocabulary, left) - 1]
            border = <Border*>self._borders.data + (token_data(vocabulary, right)[0] << 8 | last_byte)
            if lead >= matters_from[right]:
                border.part_after = max(border.part_after, lead)
            if lead >= matters_from[left]:
                border.part_before = max(border.part_before, lead)
        return 0

    cdef size_t spell(self, const uint8_t* word, size_t size, const uint32_t* symbol_of, uint32_t* out) noexcept nogil:
        """Writes the word's symbols, and returns how many. It may read three bytes past the word.

        The byte after the word is taken for a neighbour too. At worst, that leaves a character as bytes.
        """
        cdef const uint64_t* characters = <uint64_t*>self._characters.data
        cdef const Border* borders = <Border*>self._borders.data
        cdef const uint8_t* end = word + size
        cdef const uint32_t* start = out
        cdef Border after
        cdef uint32_t encoded, rival = 0
        cdef uint64_t entry
        cdef size_t width
        while word < end:
            encoded = load32(word)
            if starts_three(encoded):
                entry, width = characters[place_of_three(encoded)], 3
            elif starts_two(encoded):
                entry, width = characters[place_of_two(encoded)], 2
            else:
                entry, width = 0, 1
            after = borders[load16(word + width - 1)]
            if entry >> LEAD_SHIFT > max(rival, after.part_before) and word + width <= end:
                out[0], out[1] = entry & ID_MASK, entry >> ID_BITS & ID_MASK
                out, word, rival = out + 1 + (out[1] != EDGE), word + width, after.part_after
            else:
                out[0] = symbol_of[word[0]]
                out, word, rival = out + 1, word + 1, borders[load16(word)].part_after
        return out - start

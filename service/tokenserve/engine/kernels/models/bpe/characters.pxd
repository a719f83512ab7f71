# Byte-level BPE spends most of its merges, outside ASCII, on putting each character's bytes back together. These tables
# make those merges in one step, wherever that cannot change the result.
#
# Take a character of two or three bytes, and merge it alone. Its *parts* are the tokens that exist along the way, and
# its *last rank* is the highest rank that is used. Now let it stand in a word. Suppose that every pair of one of its
# parts and a token beside it has a higher rank than that. Then:
#
# - No such pair merges before the character is finished, since one of the character's own merges is always better.
# - Finishing it early lets no merge jump the queue. Whatever merged in the meantime was no worse than one of the
#   character's own merges, and so is better than any pair that the finished character is in.
#
# So the word ends with the same tokens. It is not known which tokens will stand beside the character, but their nearest
# bytes are. So for each two bytes, a Border has the best rank of any such pair that meets between those bytes.
#
# If " \xd0" has the rank 300 and "п", which is D0 BF, has 500, then the "п" of " п" is left as bytes. That of "оп" is
# merged at once, unless a token that ends in BE, as "о" does, merges with D0 at a rank of 500 or less.
cimport cython
from libc.stdint cimport uint8_t, uint32_t

from ...base.memory cimport Pages
from ...tables.vocabulary cimport Vocabulary
from .short_words cimport Ranks

# These hold ABSENT minus a rank, called its lead. A better rank has a greater lead, and zeroed memory means "no pair".
ctypedef struct Border:
    uint32_t part_after   # The best pair whose right token is a part of a character.
    uint32_t part_before  # The best pair whose left token is.


@cython.final
cdef class CharacterMerges:
    # An entry of `_characters` is 0 if the character stays as bytes. Otherwise:
    #
    #      63                   42 41            21 20           0
    #     [ the last rank's lead  | the second id  | the first id ]     The second id is EDGE if there is only one.
    cdef Pages _characters
    cdef Pages _borders  # A Border for each two bytes, read as a little-endian number.
    cdef uint32_t _least_lead_that_matters(self, const uint8_t* token, size_t size) noexcept
    cdef int _fill_borders(self, const Ranks* ranks, Vocabulary vocabulary) except -1
    cdef size_t spell(self, const uint8_t* word, size_t size, const uint32_t* symbol_of, uint32_t* out) noexcept nogil

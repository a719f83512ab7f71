"""A vocabulary's tokens, by id and by spelling."""

cimport cython
from libc.string cimport memcmp, memcpy

from ..base.native cimport hash_bytes, prefetch
from ..base.utf8 cimport CODE_POINTS, read_char
from .char_classes cimport CharClasses
from .ids cimport ABSENT, ID_BITS, ID_MASK

from os import urandom

from tokenserve.errors import InvalidVocabulary

MAX_IDS = (1 << ID_BITS) - 1
MAX_TOKEN_BYTES = 8192
MAX_VOCABULARY_BYTES = 1 << 28


cdef inline uint64_t tag_of(uint64_t hashed) noexcept nogil:
    """The top bits of a hash, as many as fit in a slot above the id."""
    return hashed >> (32 + ID_BITS)


@cython.final
cdef class Vocabulary:
    """Tokens as bytes, in order of id. None marks an unused id. If two ids are spelled alike, lookups find the later.

    For Vocabulary([b"a", None, b"the"]), id_of(b"the") is 2, token(1) is None, and gaps() is [1].
    """

    def __init__(self, tokens):
        cdef bytes token
        cdef size_t id, at = 0
        cdef list listed = list(tokens)
        for token in listed:
            if token is not None:
                at += len(token)
                if len(token) > MAX_TOKEN_BYTES:
                    raise InvalidVocabulary(f"a token is over {MAX_TOKEN_BYTES:,} bytes long")
        self._allocate(len(listed), at)
        at = 0
        for id in range(self.size):
            token = listed[id]
            if token is not None:
                memcpy(<uint8_t*>self.data + at, <const char*>token, len(token))
                at += len(token)
                (<uint8_t*>self.present)[id] = True
            (<uint32_t*>self.starts)[id + 1] = at
        self._build_index()

    cdef int _allocate(self, size_t size, size_t total) except -1:
        if size > MAX_IDS or total > MAX_VOCABULARY_BYTES:
            raise InvalidVocabulary(f"the vocabulary is over {MAX_IDS:,} ids or {MAX_VOCABULARY_BYTES:,} bytes")
        self.size = size
        self._bytes, self._starts, self._present = Pages(total), Pages(4 * size + 4), Pages(size)
        self._point_at_pages()
        return 0

    cdef void _point_at_pages(self) noexcept:
        self.data = <uint8_t*>self._bytes.data
        self.starts = <uint32_t*>self._starts.data
        self.present = <uint8_t*>self._present.data

    def __reduce__(self):
        pages = self._bytes, self._starts, self._present, self._index
        return Vocabulary, ((),), (*pages, self.size, self.longest, self._mask, self._seed)

    def __setstate__(self, state):
        self._bytes, self._starts, self._present, self._index, self.size, self.longest, self._mask, self._seed = state
        self._point_at_pages()

    cdef int _build_index(self) except -1:
        cdef uint32_t id
        cdef uint64_t hashed
        cdef size_t size
        self._seed = int.from_bytes(urandom(8))
        self._mask = (1 << int(2 * self.size + 1).bit_length()) - 1
        self._index = Pages(4 * (self._mask + 1), True)
        for id in range(self.size):
            if self.present[id]:
                size = token_size(self, id)
                self.longest = max(self.longest, size)
                hashed = hash_bytes(token_data(self, id), size, self._seed)
                self._slot(token_data(self, id), size, hashed)[0] = tag_of(hashed) << ID_BITS | (id + 1)
        return 0

    cdef uint32_t* _slot(self, const uint8_t* token, size_t size, uint64_t hashed) noexcept nogil:
        """The slot that holds this token, or the empty one where it would go."""
        cdef uint32_t* slots = <uint32_t*>self._index.data
        cdef uint64_t at = hashed & self._mask
        cdef uint32_t id
        while slots[at]:
            if slots[at] >> ID_BITS == tag_of(hashed):
                id = (slots[at] & ID_MASK) - 1
                if token_size(self, id) == size and memcmp(token_data(self, id), token, size) == 0:
                    break
            at = (at + 1) & self._mask
        return slots + at

    cdef uint32_t find(self, const uint8_t* token, size_t size) noexcept nogil:
        """The token's id, or ABSENT."""
        return <uint32_t>ABSENT if size > self.longest else self.finish_find(token, size, self.start_find(token, size))

    cdef uint64_t start_find(self, const uint8_t* token, size_t size) noexcept nogil:
        """The first half of `find`. It prefetches the token's slot, and returns the hash to pass to finish_find."""
        cdef uint64_t hashed = hash_bytes(token, size, self._seed)
        prefetch(<uint32_t*>self._index.data + (hashed & self._mask))
        return hashed

    cdef uint32_t finish_find(self, const uint8_t* token, size_t size, uint64_t hashed) noexcept nogil:
        cdef uint32_t slot = self._slot(token, size, hashed)[0]
        return (slot & ID_MASK) - 1 if slot else <uint32_t>ABSENT

    def __len__(self):
        return self.size

    def __iter__(self):
        return map(self.token, range(self.size))

    def token(self, Py_ssize_t id):
        if not (0 <= id < self.size and self.present[id]):
            return None
        return token_data(self, id)[:token_size(self, id)]

    def gaps(self):
        return [id for id in range(self.size) if not self.present[id]]

    def id_of(self, bytes token not None):
        cdef uint32_t id = self.find(token, len(token))
        return None if id == ABSENT else id

    def unspelled(self, str alphabet not None):
        """Turns a byte-level vocabulary back into raw bytes, where the character alphabet[b] stands for the byte b.

        With GPT-2's alphabet, "Ġthe" becomes b" the". A token with a character outside the alphabet becomes a gap.
        """
        cdef Vocabulary raw = Vocabulary.__new__(Vocabulary)
        cdef CharClasses byte_of = CharClasses([([ord(char), ord(char) + 1], byte + 1)
                                                for byte, char in enumerate(alphabet)])
        cdef size_t id, at, size, kept = 0
        cdef uint32_t code
        raw._allocate(self.size, self.starts[self.size])
        for id in range(self.size):
            at, size = self.starts[id], kept
            while at < self.starts[id + 1]:
                at += read_char(self.data + at, &code)
                if code >= CODE_POINTS or not byte_of.of[code]:
                    break
                (<uint8_t*>raw.data)[size] = byte_of.of[code] - 1
                size += 1
            else:
                kept = size
                (<uint8_t*>raw.present)[id] = self.present[id]
            (<uint32_t*>raw.starts)[id + 1] = kept
        raw._build_index()
        return raw

from libc.stdint cimport uint8_t, uint32_t

from ..base.memory cimport Buffer
from .ids cimport ABSENT
from .vocabulary cimport Vocabulary

ctypedef struct Node:
    uint32_t link  # Where the children start, above nine bits for the byte that leads here, plus one.
    uint32_t id    # ABSENT unless a token ends here.


cdef class Trie:
    cdef Buffer _nodes, _used_bases  # Owned; read-only once built.
    cdef Node* nodes                 # The root is node 0.
    cdef size_t _size, _first_free
    cdef int _extend(self, size_t size) except -1
    cdef size_t _place(self, const uint8_t* labels, size_t count) except 0


cdef inline const Node* step(const Node* nodes, const Node* node, uint8_t byte) noexcept nogil:
    cdef const Node* child = nodes + (node.link >> 9) + byte
    return child if (child.link & 0x1FF) == byte + 1u else NULL


cdef inline size_t longest_match(
    const Node* nodes, const Node* node, const uint8_t* text, size_t size, const uint8_t* hidden, uint32_t* id
) noexcept nogil:
    """The size of the longest token that the text starts with, or 0. `hidden` flags ids, or is NULL."""
    cdef size_t at, longest = 0
    for at in range(size):
        node = step(nodes, node, text[at])
        if node == NULL:
            break
        if node.id != ABSENT and not (hidden != NULL and hidden[node.id]):
            longest, id[0] = at + 1, node.id
    return longest

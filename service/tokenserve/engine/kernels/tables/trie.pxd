# A double-array trie. All nodes share one array, and the child for a byte is at the parent's base plus that byte.
#
#              31                  9 8          0
#     A link: [  base of children   |  byte + 1  ]     0 in the low bits means that the node is unused.
#
# The children of different parents interleave, so the low bits say which byte leads to a node. No two parents have the
# same base, so a node with the right byte must be this parent's child. From a node whose base is 3, "a" (97) leads to
# nodes[100], provided that its low bits are 98.
from libc.stdint cimport uint8_t, uint32_t

from ..base.memory cimport Buffer
from .ids cimport ABSENT
from .vocabulary cimport Vocabulary

cdef enum:
    LABEL_BITS = 9
    LABEL_MASK = (1 << LABEL_BITS) - 1

ctypedef struct Node:
    uint32_t link
    uint32_t id  # ABSENT unless a token ends here.


cdef class Trie:
    cdef Buffer _nodes, _used_bases  # Owned; read-only once built.
    cdef Node* nodes                 # The root is node 0.
    cdef size_t _size, _first_free
    cdef int _extend(self, size_t size) except -1
    cdef size_t _place(self, const uint8_t* labels, size_t count) except 0


cdef inline const Node* step(const Node* nodes, const Node* node, uint8_t byte) noexcept nogil:
    """The node's child for this byte, or NULL."""
    cdef uint32_t base = node.link >> LABEL_BITS
    cdef const Node* child = nodes + base + byte
    cdef uint32_t label = child.link & LABEL_MASK
    return child if label == byte + 1u else NULL


cdef inline size_t longest_match(
    const Node* nodes, const Node* node, const uint8_t* text, size_t size, const uint8_t* hidden, uint32_t* id
) noexcept nogil:
    """Returns the size of the longest token that the text starts with, and stores its id. Returns 0 if there is none.

    The walk starts at `node`. `hidden` is NULL, or has a flag for each id that says to ignore that token.
    """
    cdef size_t at, longest = 0
    for at in range(size):
        node = step(nodes, node, text[at])
        if node == NULL:
            break
        if node.id != ABSENT and not (hidden != NULL and hidden[node.id]):
            longest, id[0] = at + 1, node.id
    return longest

"""Builds the trie that trie.pxd describes and reads."""

from cpython cimport array
from libc.string cimport memcpy

from ..base.memory cimport checked_array, release, reserve
from .vocabulary cimport token_data, token_size

from pickle import PickleBuffer

from tokenserve.errors import InvalidVocabulary

cdef enum:
    MAX_NODES = 1 << 23
    SEARCH_WINDOW = 640  # Unused nodes further than this from the end are never filled, so building takes linear time.

# A node whose children are still to be added. In sorted order, the tokens from `start` to `stop` pass through it, and
# so have their first `depth` bytes in common.
ctypedef struct Branch:
    uint32_t node, start, stop, depth


cdef class Trie:
    """Holds every token of the vocabulary but the empty one."""

    def __init__(self, Vocabulary vocabulary not None):
        cdef list tokens = list(vocabulary)
        cdef list order = sorted([id for id, token in enumerate(tokens) if token], key=tokens.__getitem__)
        cdef array.array ids = checked_array(order, "I")
        cdef Buffer stack = Buffer(NULL, 0)
        self._first_free = 1
        self._extend(512)
        try:
            add_branches(self, vocabulary, ids.data.as_uints, len(order), &stack)
        finally:
            release(&stack)
            release(&self._used_bases)

    def __dealloc__(self):
        release(&self._nodes)
        release(&self._used_bases)

    def __reduce__(self):
        return Trie, (Vocabulary(()),), PickleBuffer((<char*>self.nodes)[:self._size * sizeof(Node)])

    def __setstate__(self, const uint8_t[::1] nodes):
        self.nodes, self._size = <Node*>reserve(&self._nodes, len(nodes)), len(nodes) // sizeof(Node)
        memcpy(self.nodes, &nodes[0], len(nodes))

    cdef int _extend(self, size_t size) except -1:
        if size > MAX_NODES:
            raise InvalidVocabulary("the vocabulary's tokens are too many or too long")
        self.nodes = <Node*>reserve(&self._nodes, size * sizeof(Node))
        cdef uint8_t* used = <uint8_t*>reserve(&self._used_bases, size)
        while self._size < size:
            self.nodes[self._size] = Node(0, ABSENT)
            used[self._size] = False
            self._size += 1
        return 0

    cdef size_t _place(self, const uint8_t* labels, size_t count) except 0:
        """Claims a base that no other parent has, and at which the node for each child's byte is unused.

        It is never 0. Leaves have that base, so no step from a leaf can succeed.
        """
        cdef size_t base, at
        if self._size > SEARCH_WINDOW:
            self._first_free = max(self._first_free, self._size - SEARCH_WINDOW)
        while self.nodes[self._first_free].link:
            self._first_free += 1
        base = self._first_free - labels[0] if self._first_free > labels[0] else 1
        while True:
            if base + 512 > self._size:
                self._extend(base + 512)
            if not (<uint8_t*>self._used_bases.data)[base]:
                for at in range(count):
                    if self.nodes[base + labels[at]].link:
                        break
                else:
                    (<uint8_t*>self._used_bases.data)[base] = True
                    return base
            base += 1


cdef int add_branches(Trie trie, Vocabulary vocabulary, const uint32_t* ids, size_t count, Buffer* stack) except -1:
    cdef uint8_t[256] labels
    cdef uint32_t[257] starts
    cdef size_t at, children, base, waiting = 1
    cdef uint8_t byte
    cdef Branch branch
    (<Branch*>reserve(stack, sizeof(Branch)))[0] = Branch(0, 0, count, 0)
    while waiting:
        waiting -= 1
        branch = (<Branch*>stack.data)[waiting]
        children = 0
        for at in range(branch.start, branch.stop):
            if token_size(vocabulary, ids[at]) == branch.depth:
                trie.nodes[branch.node].id = ids[at]
                continue
            byte = token_data(vocabulary, ids[at])[branch.depth]
            if not children or labels[children - 1] != byte:
                labels[children], starts[children] = byte, at
                children += 1
        if not children:
            continue
        starts[children] = branch.stop
        base = trie._place(labels, children)
        trie.nodes[branch.node].link |= base << LABEL_BITS
        reserve(stack, (waiting + children) * sizeof(Branch))
        for at in range(children):
            trie.nodes[base + labels[at]].link = labels[at] + 1
            (<Branch*>stack.data)[waiting] = Branch(base + labels[at], starts[at], starts[at + 1], branch.depth + 1)
            waiting += 1
    return 0

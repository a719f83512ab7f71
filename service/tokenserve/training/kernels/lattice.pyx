"""Unigram training's two loops: expected counts over all splits, and what losing each piece would cost."""

cimport cython
from cpython cimport array
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, exp, log
from libc.stdint cimport uint8_t, uint32_t

from tokenserve.engine.kernel_api cimport (
    ABSENT, Buffer, Node, Trie, Vocabulary, checked_array, is_continuation, release, reserve, step, token_data,
    token_size,
)

from .counting cimport Counted, WordCounts, counted_word, word_data, x_log_x

cdef double LEAST_COUNT = 1e-30  # Keeps every character's score finite.

# A word's lattice has a Point at each byte position, and an Edge for each piece that matches between two of them. The
# edges that end at one point form a linked list, in which the index 0 means that there are no more.
#
#     0 --a--> 1 --b--> 2
#      `-------ab------^
ctypedef struct Edge:
    # At first, the log-probability of all paths that end with this edge. `sum_edges` changes it to those paths' share,
    # from 0 to 1, of all the paths to the same point.
    double value
    uint32_t id, start, next

ctypedef struct Point:
    # Going forwards, the log-probability of all paths to here, or of the best. Going backwards, the expected number of
    # the word's occurrences that are cut here.
    double value
    uint32_t edges  # The head of the list of edges that end here.


@cython.final
cdef class Lattice:
    """Weighs all the ways to split words into `pieces`, which must include every character of those words."""

    cdef Vocabulary pieces
    cdef Trie trie
    cdef Buffer edge_buffer, point_buffer
    cdef Edge* edges
    cdef Point* points
    cdef array.array scores

    def __init__(self, Vocabulary pieces not None):
        self.pieces, self.trie = pieces, Trie(pieces)

    def __dealloc__(self):
        release(&self.edge_buffer)
        release(&self.point_buffer)

    def expected_counts(self, WordCounts words not None, counts):
        """One step of expectation-maximization. Returns new counts, and the words' log-likelihood under the old."""
        cdef array.array expected = array.clone(self.set_scores(counts), self.pieces.size, True)
        cdef double likelihood = 0
        cdef size_t index, at, edge
        cdef double passing
        cdef Counted word
        for index in range(words.size):
            PyErr_CheckSignals()
            word = counted_word(words, index)
            self.forward(word_data(words, word), word.size, ABSENT, False)
            likelihood += word.count * self.points[word.size].value
            for at in range(word.size):
                self.points[at].value = 0
            self.points[word.size].value = word.count
            for at in range(word.size, 0, -1):
                edge = self.points[at].edges
                while edge:
                    passing = self.points[at].value * self.edges[edge].value
                    expected.data.as_doubles[self.edges[edge].id] += passing
                    self.points[self.edges[edge].start].value += passing
                    edge = self.edges[edge].next
        return expected, likelihood

    def losses(self, counts):
        """For each piece, the log-likelihood that would be lost if it were replaced everywhere by its best split.

        A single character cannot be split, so its loss is infinite.
        """
        cdef array.array given = self.set_scores(counts)
        cdef array.array losses = array.clone(given, self.pieces.size, True)
        cdef array.array added = array.clone(given, self.pieces.size, True)
        cdef const double* count_of = given.data.as_doubles
        cdef double loss, now, parts, total = sum(given)
        cdef size_t id, at, size
        cdef Edge* edge
        for id in range(self.pieces.size):
            size = token_size(self.pieces, id)
            self.forward(token_data(self.pieces, id), size, id, True)
            at = size if self.points[size].edges else 0
            loss, parts = x_log_x(count_of[id]) if at else INFINITY, 0
            while at:
                edge = self.edges + self.points[at].edges
                now = count_of[edge.id] + added.data.as_doubles[edge.id]
                loss -= x_log_x(now + count_of[id]) - x_log_x(now)
                added.data.as_doubles[edge.id] += count_of[id]
                at, parts = edge.start, parts + 1
            losses.data.as_doubles[id] = loss + x_log_x(total + (parts - 1) * count_of[id]) - x_log_x(total)
            at = size if parts else 0
            while at:
                edge = self.edges + self.points[at].edges
                added.data.as_doubles[edge.id], at = 0, edge.start
        return losses

    cdef array.array set_scores(self, counts):
        cdef array.array given = checked_array(counts, "d")
        cdef double log_total = log(sum(given))
        cdef size_t id
        if len(given) != self.pieces.size:
            raise ValueError("every piece needs a count")
        self.scores = array.clone(given, self.pieces.size, False)
        for id in range(self.pieces.size):
            self.scores.data.as_doubles[id] = log(max(given.data.as_doubles[id], LEAST_COUNT)) - log_total
        return given

    cdef int forward(self, const uint8_t* word, size_t size, uint32_t without, bint best_only) except -1:
        """Builds and scores a word's lattice. `without` is the id of a piece to leave out, or ABSENT."""
        cdef size_t at, end, used = 1
        cdef const Node* node
        cdef double value
        self.points = <Point*>reserve(&self.point_buffer, (size + 1) * sizeof(Point))
        for at in range(size + 1):
            self.points[at] = Point(-INFINITY if at else 0, 0)
        for at in range(size):
            if is_continuation(word[at]):
                continue
            self.sum_edges(self.points + at, best_only)
            self.edges = <Edge*>reserve(&self.edge_buffer, (used + self.pieces.longest) * sizeof(Edge))
            node = self.trie.nodes
            for end in range(at + 1, size + 1):
                node = step(self.trie.nodes, node, word[end - 1])
                if node == NULL:
                    break
                if node.id != ABSENT and node.id != without:
                    value = self.points[at].value + self.scores.data.as_doubles[node.id]
                    self.edges[used] = Edge(value, node.id, at, self.points[end].edges)
                    self.points[end].edges, used = used, used + 1
        self.sum_edges(self.points + size, best_only)
        return 0

    cdef inline void sum_edges(self, Point* point, bint best_only) noexcept:
        """Scores a point by adding up the edges that end there, and gives each edge its share of that sum.

        With `best_only`, the point takes the best edge's score, and that edge becomes the head of its list.
        """
        cdef uint32_t best = point.edges, edge = point.edges
        cdef double total = 0
        if not edge:
            return
        while edge:
            if self.edges[edge].value > self.edges[best].value:
                best = edge
            edge = self.edges[edge].next
        point.value = self.edges[best].value
        if best_only:
            point.edges = best
            return
        edge = point.edges
        while edge:
            self.edges[edge].value = 1 if edge == best else exp(self.edges[edge].value - point.value)
            total, edge = total + self.edges[edge].value, self.edges[edge].next
        point.value += log(total)
        edge = point.edges
        while edge:
            self.edges[edge].value /= total
            edge = self.edges[edge].next

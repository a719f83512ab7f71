"""Unigram: the split whose scores add up highest, or one drawn by its probability.

best[end] is the greatest best[start] + score(word[start:end]). Starts go left to right and only a
strictly better sum replaces one, so a tie goes to the longest last piece.
"""

cimport cython
from cpython cimport array
from libc.math cimport INFINITY, exp, fabs, log1p
from libc.stdint cimport uint8_t, uint32_t

from ..base.memory cimport checked_array, reserve
from ..base.utf8 cimport char_size, is_continuation
from ..chain.stage cimport Run, Span, check_stopped, next_random, reserve_tokens
from ..split.splitters cimport replaced_if
from ..tables.ids cimport ABSENT
from ..tables.trie cimport LABEL_BITS, LABEL_MASK, Node, Trie, longest_match, step
from .word_encoder cimport Word, WordEncoder

from tokenserve.errors import LimitExceeded, UnencodableText

cdef enum:
    REBASE_AT = 100000   # When a float32 sum passes this, sentencepiece subtracts it from all sums, to keep precision.
    COMMIT_AFTER = 2048  # After this many bytes, the path is written out at the next point that no piece crosses.
    SHORT_WORD = 128
    MAX_RANKED_PATHS = 1 << 23

ctypedef struct Cell:  # The best path that ends at a position: its score and its last piece. Size 0 means none yet.
    double score
    uint32_t id, size

ctypedef struct Edge:  # A piece that matches at some position.
    double score
    uint32_t id, size

# One of the n best paths from a position to the word's end. `id` and `size` are its first piece, and `rest` is the
# rank of its remainder among the paths from where that piece ends.
ctypedef struct Ranked:
    double score
    uint32_t id
    unsigned short size, rest

ctypedef struct Walk:  # A walk down the trie that began at `start`, where the best path has this score.
    double score
    uint32_t base, start

ctypedef struct Output:
    Run* run
    Word word
    size_t at, unknown_start  # The bytes from `unknown_start` to `at` are unknown text that is still to be written.


cdef inline double log_add(double a, double b) noexcept nogil:
    """log(exp(a) + exp(b)), computed so that it does not underflow."""
    return max(a, b) if min(a, b) == -INFINITY else max(a, b) + log1p(exp(-fabs(a - b)))


@cython.final
cdef class Unigram(WordEncoder):
    cdef Trie trie
    cdef array.array scores
    cdef double unknown_score
    cdef bint sentencepiece
    cdef bint has_modest_scores  # No sum over a short word can overflow.

    def __init__(self, model, Trie trie not None, special_ids):
        """The trie has the model's pieces, but for those that text never matches."""
        WordEncoder.__init__(self, model.vocabulary, model.unknown_id, special_ids, model.byte_fallback)
        self.trie, self.scores = trie, checked_array(model.scores, "d")
        if len(self.scores) != self.vocabulary.size:
            raise ValueError("every id needs a score")
        self.unknown_score, self.sentencepiece, self.unknown_is_text = model.unknown_score, model.sentencepiece, True
        self.has_modest_scores = max(map(abs, self.scores), default=0) + abs(self.unknown_score) < 1e300
        self.scores = self.scores + checked_array([-INFINITY], "d")  # This is for a node at which no piece ends.
        if not self.sentencepiece:
            self.fill_widths(b"")
            self.start_cache()

    cdef int split_word(self, Run* run, Word word) except -1 nogil:
        cdef Output output = Output(run, word, 0, 0)
        if run.sampling.on and run.sampling.nbest:
            self.write_one_of_best(&output)
        elif run.sampling.on:
            self.write_sample(&output)
        elif word.size <= SHORT_WORD and word.hidden == NULL and self.has_modest_scores and not self.sentencepiece:
            self.write_best_of_short_word(&output)
        else:
            self.write_best(&output)
        return self.write_unknown(&output)

    cdef int write_best(self, Output* output) except -1 nogil:
        """Writes the best split, which it finds by the Viterbi algorithm."""
        cdef const uint8_t* data = output.word.data
        cdef const uint8_t* hidden = output.word.hidden
        cdef const uint8_t* stopped = output.run.stopped
        cdef size_t size = output.word.size
        cdef Cell* cells = <Cell*>reserve(&output.run.workspaces[self.slot].scratch, (size + 1) * sizeof(Cell))
        cdef const Node* nodes = self.trie.nodes
        cdef const double* scores = self.scores.data.as_doubles
        cdef const Node* node
        cdef size_t end, first_char, at = 0, reach = 0  # Cells up to `reach` are in use.
        cdef bint known
        cdef double here
        cells[0] = Cell(0, 0, 0)
        while at < size:
            check_stopped(stopped)
            if at == reach and at > COMMIT_AFTER:
                self.write_path(output, cells, at)
                cells[0], data, size, at, reach = cells[at], data + at, size - at, 0, 0
            here = cells[at].score
            if self.sentencepiece and fabs(here) > REBASE_AT:
                for end in range(at, reach + 1):
                    cells[end].score = <float>(cells[end].score - here)
                here = 0
            node, known, first_char = nodes, False, char_size(data[at])
            for end in range(at + 1, size + 1):
                node = step(nodes, node, data[end - 1])
                if node == NULL:
                    break
                if node.id != ABSENT and not (hidden != NULL and hidden[node.id]):
                    self.offer(cells, &reach, end, Cell(here + scores[node.id], node.id, end - at))
                    known |= end - at == first_char
            if not known:
                self.offer(cells, &reach, at + first_char, Cell(here + self.unknown_score, self.unknown_id, first_char))
            at += first_char
        return self.write_path(output, cells, size)

    cdef int write_best_of_short_word(self, Output* output) except -1 nogil:
        """Gives what write_best gives. It moves the walks from all starts on together, one byte at a time.

        Their loads do not wait for each other, and no branch depends on what they find. For "abc", once "b" is read,
        the walks are at "ab" and "b". One that has left the trie is not counted, and the next overwrites it.
        """
        cdef Cell[SHORT_WORD + 1] cells
        cdef Walk[SHORT_WORD + 1] walks
        cdef const Node* nodes = self.trie.nodes
        cdef const double* scores = self.scores.data.as_doubles
        cdef uint32_t byte, id, best_id, best_start, no_piece = self.vocabulary.size
        cdef size_t at, index, kept, is_on, is_better, count = 0, char_start = 0
        cdef double score, best
        cdef Walk walk
        cdef Node node
        cells[0] = Cell(0, 0, 0)
        for at in range(output.word.size):
            byte = output.word.data[at]
            if not is_continuation(byte):
                walks[count] = Walk(cells[at].score, nodes.link >> LABEL_BITS, at)
                count, char_start = count + 1, at
            best, best_id, best_start, kept, id = -INFINITY, 0, 0, 0, no_piece
            for index in range(count):
                walk = walks[index]
                node = nodes[walk.base + byte]
                is_on = node.link & LABEL_MASK == byte + 1
                id = min(node.id | <uint32_t>(is_on - 1), no_piece)
                score = walk.score + scores[id]
                is_better, best = score > best, max(best, score)
                best_id = replaced_if(is_better, best_id, id)
                best_start = replaced_if(is_better, best_start, walk.start)
                walks[kept] = Walk(walk.score, node.link >> LABEL_BITS, walk.start)
                kept += is_on
            # The last walk is the character's own, unless that has left the trie.
            if at + 1 == char_start + char_size(output.word.data[char_start]):
                if id == no_piece or walks[kept - 1].start != char_start:
                    score = cells[char_start].score + self.unknown_score
                    if score > best:
                        best, best_id, best_start = score, self.unknown_id, char_start
            cells[at + 1], count = Cell(best, best_id, at + 1 - best_start), kept
        return self.write_path(output, cells, output.word.size)

    cdef inline void offer(self, Cell* cells, size_t* reach, size_t end, Cell path) noexcept nogil:
        """Keeps a path if it is the best so far to reach `end`. Cells are cleared as they are first reached."""
        if self.sentencepiece:
            path.score = <float>path.score
        while reach[0] < end:
            reach[0] += 1
            cells[reach[0]] = Cell(0, 0, 0)
        if cells[end].size == 0 or path.score > cells[end].score:
            cells[end] = path

    cdef int write_path(self, Output* output, Cell* cells, size_t end) except -1 nogil:
        # Each cell holds the piece that ends there, so the path can only be followed backwards. The first loop does
        # that, and moves each piece to the cell where it starts. The second can then write them in order.
        cdef size_t at = end
        cdef Cell before, piece = cells[end]
        while at:
            check_stopped(output.run.stopped)
            at -= piece.size
            before, cells[at] = cells[at], piece
            piece = before
        while at < end:
            self.write_piece(output, cells[at].id, cells[at].size)
            at += cells[at].size
        return 0

    cdef size_t edges_at(self, Word word, size_t at, Edge* edges) noexcept nogil:
        """Lists the pieces that match at `at`, and returns how many. A character that is no piece is unknown."""
        cdef const Node* node = self.trie.nodes
        cdef size_t end, count = 0, first_char = char_size(word.data[at])
        for end in range(at, word.size):
            node = step(self.trie.nodes, node, word.data[end])
            if node == NULL:
                break
            if node.id != ABSENT and not (word.hidden != NULL and word.hidden[node.id]):
                edges[count] = Edge(self.scores.data.as_doubles[node.id], node.id, end + 1 - at)
                count += 1
        if not count or edges[0].size != first_char:
            edges[count] = Edge(self.unknown_score, self.unknown_id, first_char)
            count += 1
        return count

    cdef Edge* room_for_edges(self, Run* run) except NULL nogil:
        return <Edge*>reserve(&run.workspaces[self.slot].text, (self.vocabulary.longest + 1) * sizeof(Edge))

    cdef int write_sample(self, Output* output) except -1 nogil:
        """Draws from all splits, each in proportion to its probability to the power alpha."""
        cdef Word word = output.word
        cdef Run* run = output.run
        cdef Edge* edges = self.room_for_edges(run)
        cdef double* rest = <double*>reserve(&run.workspaces[self.slot].scratch, (word.size + 1) * sizeof(double))
        cdef double chance, alpha = run.sampling.alpha
        cdef size_t index, at = word.size
        # rest[at] is the log of the total weight of all splits of word[at:]. It is filled in backwards, and the pieces
        # are then drawn forwards.
        rest[at] = 0
        while at:
            check_stopped(run.stopped)
            at -= 1
            rest[at] = -INFINITY
            if not is_continuation(word.data[at]):
                for index in range(self.edges_at(word, at, edges)):
                    rest[at] = log_add(rest[at], alpha * edges[index].score + rest[at + edges[index].size])
        while at < word.size:
            chance, index = next_random(&run.sampling), self.edges_at(word, at, edges) - 1
            while index:
                chance -= exp(alpha * edges[index].score + rest[at + edges[index].size] - rest[at])
                if chance < 0:
                    break
                index -= 1
            self.write_piece(output, edges[index].id, edges[index].size)
            at += edges[index].size
        return 0

    cdef int write_one_of_best(self, Output* output) except -1 nogil:
        """Draws as write_sample does, from the n best splits."""
        cdef Word word = output.word
        cdef Run* run = output.run
        cdef size_t index, rank, at = word.size, n = run.sampling.nbest
        if (word.size + 1) * n > MAX_RANKED_PATHS:
            return too_many_paths(n, MAX_RANKED_PATHS // n - 1)
        cdef Edge* edges = self.room_for_edges(run)
        cdef Ranked* paths = <Ranked*>reserve(&run.workspaces[self.slot].scratch, (word.size + 1) * n * sizeof(Ranked))
        cdef double chance, total = 0
        for index in range((word.size + 1) * n):
            check_stopped(run.stopped)
            paths[index] = Ranked(-INFINITY, 0, 0, 0)
        paths[at * n].score = 0
        while at:
            check_stopped(run.stopped)
            at -= 1
            if not is_continuation(word.data[at]):
                for index in range(self.edges_at(word, at, edges)):
                    rank_paths(paths + at * n, paths + (at + edges[index].size) * n, n, edges[index])
        while n > 1 and not paths[n - 1].size:
            n -= 1
        for rank in range(n):
            total += exp(run.sampling.alpha * (paths[rank].score - paths[0].score))
        chance, rank = next_random(&run.sampling) * total, n - 1
        while rank:
            chance -= exp(run.sampling.alpha * (paths[rank].score - paths[0].score))
            if chance < 0:
                break
            rank -= 1
        while at < word.size:
            index = at * run.sampling.nbest + rank
            self.write_piece(output, paths[index].id, paths[index].size)
            at, rank = at + paths[index].size, paths[index].rest
        return 0

    cdef inline int write_piece(self, Output* output, uint32_t id, size_t size) except -1 nogil:
        check_stopped(output.run.stopped)
        if id != self.unknown_id:
            if output.unknown_start < output.at:
                self.write_unknown(output)
            append(output, id, output.at, output.at + size)
            output.unknown_start = output.at + size
        output.at += size
        return 0

    cdef int write_unknown(self, Output* output) except -1 nogil:
        """Writes the waiting run of unknown text: as one token if it is one, else as bytes or the unknown token."""
        cdef size_t at, start = output.unknown_start, end = output.at
        cdef const uint8_t* data = output.word.data
        cdef uint32_t id = 0
        if start == end:
            return 0
        if longest_match(self.trie.nodes, self.trie.nodes, data + start, end - start, output.word.hidden, &id) == (
            end - start
        ) and not self.sentencepiece:
            return append(output, id, start, end)
        if self.unknown_id == ABSENT and not (self.sentencepiece and self.has_bytes(data + start, end - start)):
            with gil:
                raise UnencodableText(data[start:start + char_size(data[start])].decode())
        if not self.has_bytes(data + start, end - start):
            return append(output, self.unknown_id, start, end)
        for at in range(start, end):
            check_stopped(output.run.stopped)
            # tokenizers gives every byte the span of the whole run.
            if self.sentencepiece:
                append(output, self.byte_ids[data[at]], at, at + 1)
            else:
                append(output, self.byte_ids[data[at]], start, end)
        return 0


cdef int too_many_paths(size_t n, size_t limit) except -1 with gil:
    raise LimitExceeded(
        f"sampling from the {n} best splits takes up to {limit:,} bytes at a time",
        remedy="split the text into parts, or leave nbest out",
        limit=limit,
    )


cdef inline int append(Output* output, uint32_t id, size_t start, size_t end) except -1 nogil:
    cdef Run* run = output.run
    reserve_tokens(run, 1)
    run.ids[run.count] = id
    if output.word.with_spans:
        run.spans[run.count] = Span(start, end)
    run.count += 1
    return 0


cdef void rank_paths(Ranked* best, const Ranked* rests, size_t n, Edge edge) noexcept nogil:
    """Inserts the paths that start with this edge into a list of the n best."""
    cdef size_t rest, place
    cdef double score
    for rest in range(n):
        score, place = edge.score + rests[rest].score, n - 1
        if not score > best[place].score:
            return
        while place and score > best[place - 1].score:
            best[place], place = best[place - 1], place - 1
        best[place] = Ranked(score, edge.id, edge.size, rest)

"""WordPiece: the longest token at each point, or one unknown token for the whole word."""

from libc.stdint cimport uint32_t

from ..base.utf8 cimport count_chars
from ..chain.stage cimport Run, Span, check_stopped, reserve_tokens
from ..tables.trie cimport Node, Trie, longest_match, step
from .word_encoder cimport Word, WordEncoder


cdef class WordPiece(WordEncoder):
    cdef Trie trie
    cdef const Node* after_prefix  # The node for the prefix, "##", where a word's later tokens start. It may be NULL.
    cdef size_t max_chars

    def __init__(self, model, Trie trie not None, special_ids):
        cdef bytes prefix = model.prefix.encode()
        WordEncoder.__init__(self, model.vocabulary, <uint32_t>model.unknown_id, special_ids, False)
        self.trie, self.max_chars = trie, model.max_word_chars
        self.after_prefix = self.trie.nodes
        for byte in prefix:
            if self.after_prefix != NULL:
                self.after_prefix = step(self.trie.nodes, self.after_prefix, byte)
        self.fill_widths(prefix)
        self.start_cache()

    cdef int split_word(self, Run* run, Word word) except -1 nogil:
        cdef size_t size, at = 0, first = run.count
        cdef const Node* root = self.trie.nodes
        cdef uint32_t id = 0
        if word.size > self.max_chars and count_chars(word.data, word.size) > self.max_chars:
            root = NULL
        while at < word.size:
            check_stopped(run.stopped)
            size = 0
            if root != NULL:
                size = longest_match(self.trie.nodes, root, word.data + at, word.size - at, word.hidden, &id)
            if not size:
                run.count, id, at, size = first, self.unknown_id, 0, word.size
            reserve_tokens(run, 1)
            run.ids[run.count] = id
            if word.with_spans:
                run.spans[run.count] = Span(at, at + size)
            run.count += 1
            at, root = at + size, self.after_prefix
        return 0

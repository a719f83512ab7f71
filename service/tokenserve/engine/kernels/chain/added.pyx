"""The stage that takes added tokens out of the text, leftmost and longest first."""

from cpython cimport array
from libc.stdint cimport uint8_t, uint32_t

from ..base.byte_sets cimport ByteSet, fill_set, next_member
from ..base.memory cimport checked_array
from ..base.utf8 cimport char_at, char_start, is_whitespace, skip_whitespace, skip_whitespace_back
from ..tables.char_classes cimport CharClasses
from ..tables.trie cimport Trie, longest_match
from ..tables.vocabulary cimport Vocabulary
from .stage cimport (
    Run, Span, Stage, Text, account_for_tokens, check_stopped, margins_of, origin_of_range, reserve_tokens,
)

from tokenserve.errors import InvalidField

cdef enum:
    SPECIAL = 1
    SINGLE_WORD = 2
    STRIP_LEFT = 4
    STRIP_RIGHT = 8
    ONLY_ASCII = 16
    UNPARSED = 32
    REFUSED = 64


cdef class AddedTokens(Stage):
    cdef Trie trie
    cdef array.array ids, flags, places
    cdef CharClasses word_chars
    cdef ByteSet starts
    cdef bint all_special

    def __init__(self, dict tokens not None, CharClasses word_chars not None, dict places not None):
        """`tokens` maps the text to look for to its AddedToken. `places` has each special one's index in `allowed`."""
        cdef list spellings = [text.encode() for text in tokens]
        self.trie = Trie(Vocabulary(spellings))
        self.ids = checked_array([token.id for token in tokens.values()], "I")
        self.flags = checked_array([
            SPECIAL * token.special + SINGLE_WORD * token.single_word
            + STRIP_LEFT * token.lstrip + STRIP_RIGHT * token.rstrip + ONLY_ASCII * token.strips_only_ascii
            + UNPARSED * token.unparsed + REFUSED * token.refused
            for token in tokens.values()
        ], "B")
        self.places = checked_array([places[token.content] if token.special else 0 for token in tokens.values()], "I")
        self.word_chars = word_chars
        self.all_special = all([token.special for token in tokens.values()])
        fill_set(&self.starts, {spelling[0] for spelling in spellings if spelling})

    cdef int take(self, Run* run, const Text* text, const Span* pieces, size_t count) except -1 nogil:
        cdef size_t index
        if self.all_special and not run.parse_special and run.allowed == NULL:
            return self.next.take(run, text, pieces, count)
        for index in range(count):
            self.take_piece(run, text, pieces[index])
        return 0

    cdef int take_piece(self, Run* run, const Text* text, Span piece) except -1 nogil:
        cdef const uint8_t* data = text.data
        cdef size_t size, start, end, at = piece.start, done = piece.start
        cdef uint32_t found = 0
        cdef uint8_t flags
        while True:
            check_stopped(run.stopped)
            start = next_member(&self.starts, data, at, piece.end)
            if start == piece.end:
                return self.pass_gap(run, text, done, piece.end)
            size = longest_match(self.trie.nodes, self.trie.nodes, data + start, piece.end - start, NULL, &found)
            at = end = start + max(size, <size_t>1)
            if not size:
                continue
            # If this match is rejected below, the search resumes after it. So a shorter token inside it is not found,
            # which is also what the tokenizers library does.
            flags = self.flags.data.as_uchars[found]
            if flags & UNPARSED:
                continue
            if flags & SPECIAL and not run.parse_special:
                if run.allowed == NULL:
                    continue
                if not run.allowed[self.places.data.as_uints[found]]:
                    at = start + 1  # Here the rule is tiktoken's, which does find an allowed token inside this one.
                    continue
            if flags & REFUSED:
                with gil:
                    raise refusal(data[start:end].decode())
            if flags & SINGLE_WORD and self.touches_word(data, piece, start, end):
                continue
            if flags & STRIP_LEFT:
                start = strip_left(data, done, start, flags & ONLY_ASCII) if start > done else done
            if flags & STRIP_RIGHT:
                end = strip_right(data, end, piece.end, flags & ONLY_ASCII)
            self.pass_gap(run, text, done, start)
            if run.pending != NULL:
                self.encode_pending(run)
            if start < end:
                emit(run, text, self.ids.data.as_uints[found], start, end)
            done = end
            if flags & ONLY_ASCII:  # Unlike tokenizers, llama.cpp looks for no token among the spaces that it strips.
                at = end

    cdef bint touches_word(self, const uint8_t* data, Span piece, size_t start, size_t end) noexcept nogil:
        if start > piece.start and self.word_chars.of[char_at(data + char_start(data, start - 1))]:
            return True
        return end < piece.end and self.word_chars.of[char_at(data + end)]

    cdef int pass_gap(self, Run* run, const Text* text, size_t start, size_t end) except -1 nogil:
        """Hands the text between two added tokens to the next stage."""
        cdef Span gap = Span(start, end)
        return self.next.take(run, text, &gap, 1) if start < end else 0


cdef object refusal(str spelling):
    cause = f"at {spelling}, this model's own library rearranges the text, which tokenserve does not"
    return InvalidField(cause, remedy="write the prompt out with the tokens that it stands for", param="text")


cdef inline size_t strip_left(const uint8_t* data, size_t limit, size_t at, bint only_ascii) noexcept nogil:
    if not only_ascii:
        return skip_whitespace_back(data, limit, at)
    while at > limit and data[at - 1] < 0x80 and is_whitespace(data[at - 1]):
        at -= 1
    return at


cdef inline size_t strip_right(const uint8_t* data, size_t at, size_t limit, bint only_ascii) noexcept nogil:
    if not only_ascii:
        return skip_whitespace(data, at, limit)
    while at < limit and data[at] < 0x80 and is_whitespace(data[at]):
        at += 1
    return at


cdef int emit(Run* run, const Text* text, uint32_t id, size_t start, size_t end) except -1 nogil:
    reserve_tokens(run, 1)
    run.ids[run.count] = id
    if run.tracking:
        run.spans[run.count] = origin_of_range(text, start, end)
    if run.trimming:
        run.margins[run.count] = margins_of(text.data + start, end - start)
    if run.numbering:
        run.word_ids[run.count] = run.word
        run.word += 1
    run.count += 1
    if run.words != NULL:
        with gil:
            (<list>run.words).append((text.data[start:end], id))
    return account_for_tokens(run)

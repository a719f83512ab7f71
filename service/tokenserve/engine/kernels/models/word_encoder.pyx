"""What BPE, WordPiece and Unigram share: the word cache, offsets, and keeping special tokens out of plain text."""

cimport cython
from cpython cimport array
from libc.stdint cimport uint16_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcmp, memcpy

from ..base.memory cimport release
from ..base.native cimport check_published, copy_unchecked, prefetch
from ..chain.stage cimport (
    BATCH, BATCH_ROOM, account_for_tokens, check_stopped, margins_of, origin_of_range, reserve_tokens, stop_flag_of,
)
from ..tables.ids cimport ABSENT
from ..tables.vocabulary cimport token_data, token_size
from .wordcache cimport PERMANENT, SHORT_BYTES, Hits, Key, Table, bucket_of, key_of, miss_of

import array

from tokenserve.engine.byte_level import FALLBACK_TOKENS
from tokenserve.errors import UnencodableText

cdef enum:
    COPIED_IDS = 16


cdef class WordEncoder(Stage):
    """The last stage of a chain, which turns words into ids. A subclass supplies the algorithm, in split_word."""

    def __init__(self, Vocabulary vocabulary not None, unknown_id, special_ids, bint byte_fallback):
        self.vocabulary = self.spellings = vocabulary
        if unknown_id is not None and vocabulary.token(unknown_id) is None:
            raise IndexError(unknown_id)
        self.unknown_id = ABSENT if unknown_id is None else unknown_id
        self._special, self.widths = Pages(vocabulary.size), Pages(2 * vocabulary.size)
        self._least_special = ABSENT
        for id in special_ids:
            if id != unknown_id and vocabulary.token(id) is not None:
                (<uint8_t*>self._special.data)[<size_t>id] = self.has_special = True
                self._least_special = min(self._least_special, <uint32_t>id)
        for byte in range(256):
            id = vocabulary.id_of(FALLBACK_TOKENS[byte].encode()) if byte_fallback else None
            self.byte_ids[byte] = ABSENT if id is None else id

    cdef int split_word(self, Run* run, Word word) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int split_together(self, Run* run, Miss** words, size_t count) except -1 nogil:
        return 0

    cdef int fill_widths(self, bytes prefix) except -1:
        """Records how many bytes of a word each token covers, so that offsets can be worked out from cached ids.

        A width may be too small, or 0 for unknown, but never too large. With the prefix "##", "##ing" has the width 3.
        """
        cdef size_t id, size, skipped = len(prefix)
        for id in range(self.vocabulary.size):
            size = token_size(self.vocabulary, id)
            if size >= skipped and memcmp(token_data(self.vocabulary, id), <const char*>prefix, skipped) == 0:
                size -= skipped
            (<uint16_t*>self.widths.data)[id] = size
        for id in self.stand_in_ids():
            if id != ABSENT:
                (<uint16_t*>self.widths.data)[id] = 0
        return 0

    cdef list stand_in_ids(self):
        """The tokens whose spelling is not the text that they cover: the unknown token, and those of byte fallback."""
        return [self.unknown_id] + [self.byte_ids[byte] for byte in range(256)]

    cdef int start_cache(self) except -1:
        """Creates the cache, which `fill_cache` then fills."""
        self.cache = WordCache(self.vocabulary.size)
        return 0

    def single_ids(self):
        """For each token, the one id that its text encodes to. It is ABSENT if there are several, or the text is long.

        Each token's text is split as any word would be, because not every token encodes to itself.
        """
        if self.cache is None:
            return array.array("I")
        cdef array.array singles = array.array("I", [ABSENT]) * self.vocabulary.size
        cdef Run* run = <Run*>calloc(1, sizeof(Run))
        cdef size_t start
        if run == NULL:
            raise MemoryError
        run.stopped = stop_flag_of(None)
        try:
            for start in range(0, self.vocabulary.size, BATCH):
                self._find_singles(run, start, min(start + BATCH, <size_t>len(singles)), singles.data.as_uints)
        finally:
            release(&run.id_buffer)
            release(&run.split_ids)
            release(&run.workspaces[self.slot].text)
            release(&run.workspaces[self.slot].origin)
            release(&run.workspaces[self.slot].scratch)
            free(run)
        return singles

    def fill_cache(self, array.array singles not None):
        """Caches for good the words that `single_ids` found. It must come before any text is encoded."""
        if self.cache is None:
            return
        if singles.typecode != "I" or len(singles) != self.vocabulary.size:
            raise ValueError("every token needs an id")
        cdef const Table* table = &self.cache.table
        cdef const uint32_t* ids = singles.data.as_uints
        cdef Key[BATCH] keys
        cdef size_t start, stop, id
        for start in range(0, self.vocabulary.size, BATCH):
            stop = min(start + BATCH, <size_t>self.vocabulary.size)
            for id in range(start, stop):
                keys[id - start] = key_of(table, token_data(self.vocabulary, id), token_size(self.vocabulary, id))
                prefetch(bucket_of(table, keys[id - start]))
            for id in range(start, stop):
                if ids[id] != ABSENT:
                    self.cache.add_short(keys[id - start], ids + id, 1, PERMANENT)

    cdef int _find_singles(self, Run* run, size_t start, size_t stop, uint32_t* singles) except -1:
        cdef Miss[BATCH] tokens
        cdef Miss* listed[BATCH]
        cdef uint32_t[BATCH] token_ids
        cdef Miss* token
        cdef size_t id, index, count = 0
        for id in range(start, stop):
            tokens[count] = miss_of(token_data(self.vocabulary, id), token_size(self.vocabulary, id))
            listed[count], token_ids[count] = &tokens[count], id
            count += 0 < tokens[count].size <= SHORT_BYTES
        self._compute_together(run, listed, count)
        run.count, run.parse_special = 0, True
        for index in range(count):
            token = listed[index]
            try:
                self._take_missed(run, token)
            except UnencodableText:
                token.worth_keeping = False
        for index in range(count):
            token = listed[index]
            if token.worth_keeping and token.count == 1:
                singles[token_ids[index]] = run.ids[token.position]
        return 0

    cdef bint has_bytes(self, const uint8_t* data, size_t size) noexcept nogil:
        cdef size_t at
        for at in range(size):
            if self.byte_ids[data[at]] == ABSENT:
                return False
        return True

    cdef int take(self, Run* run, const Text* text, const Span* pieces, size_t count) except -1 nogil:
        cdef size_t index
        if run.words != NULL:
            with gil:
                for index in range(count):
                    (<list>run.words).append((text.data[pieces[index].start:pieces[index].end], None))
        elif run.tracking:
            self._take_tracked(run, text, pieces, count)
        elif run.cache != NULL:
            self.take_cached(run, text, pieces, count, NULL)
        else:
            for index in range(count):
                self._compute(run, word_at(text, pieces[index], False))
        return account_for_tokens(run)

    cdef int take_cached(
        self, Run* run, const Text* text, const Span* pieces, size_t count, uint32_t* counts
    ) except -1 nogil:
        """Appends the words' tokens, using the cache. Unless `counts` is NULL, it gets how many each word has.

        It looks all the words up, splits the unknown ones, writes the hits and the misses in the order of the text,
        and finally caches the new words.
        """
        cdef Hits hits
        cdef Miss[BATCH_ROOM] misses
        cdef Miss* unknown[BATCH_ROOM]
        cdef size_t index, gap, fresh = 0, copied = 0
        cdef Span piece
        (<WordCache>run.cache).find_short(text.data, pieces, count, &hits)
        for index in range(hits.missed_count):
            piece = pieces[hits.missed[index]]
            misses[index] = miss_of(text.data + piece.start, piece.end - piece.start)
        if hits.missed_count:
            fresh = (<WordCache>run.cache).find_others(misses, hits.missed_count, unknown)
        if fresh:
            self._compute_together(run, unknown, fresh)
        for index in range(hits.missed_count):
            gap = hits.ids_before[hits.missed[index]]
            append_ids(run, hits.ids + copied, gap - copied)
            self._take_missed(run, &misses[index])
            copied = gap
        append_ids(run, hits.ids + copied, hits.ids_before[count] - copied)
        if fresh:
            (<WordCache>run.cache).add(unknown, fresh, run.ids)
        if counts != NULL:
            for index in range(count):
                counts[index] = hits.ids_before[index + 1] - hits.ids_before[index]
            for index in range(hits.missed_count):
                counts[hits.missed[index]] = misses[index].count
        return 0

    @cython.final
    cdef inline int _take_missed(self, Run* run, Miss* miss) except -1 nogil:
        """Appends a missed word's tokens. They are copied if they are known by now, and otherwise the word is split."""
        miss.position = run.count
        if miss.duplicate != NULL:
            miss.count = miss.duplicate.count
            reserve_tokens(run, miss.count + COPIED_IDS)
            append_ids(run, run.ids + miss.duplicate.position, miss.count)
        elif miss.ids != NULL:
            check_published(miss.ids, miss.count)
            append_ids(run, miss.ids, miss.count)
        else:
            miss.worth_keeping = self._compute(run, Word(miss.data, miss.size, False, NULL))
            miss.count = run.count - miss.position
        return 0

    cdef int _compute_together(self, Run* run, Miss** words, size_t count) except -1 nogil:
        """Calls split_together, and discards each result that has a special token, for _compute to redo."""
        cdef size_t index
        self.split_together(run, words, count)
        for index in range(count if self.has_special else 0):
            if self._uses_special(words[index].ids, words[index].count):
                words[index].ids = NULL
        return 0

    cdef int _compute(self, Run* run, Word word) except -1 nogil:
        """Splits a word, and returns whether the result may be cached.

        Plain text must not produce a special token. If it does, the word is split again with those tokens hidden. The
        ids of such a word depend on `parse_special`, so they are not cached.
        """
        cdef size_t first = run.count
        check_stopped(run.stopped)
        self.split_word(run, word)
        if not self._uses_special(run.ids + first, run.count - first):
            return True
        if not run.parse_special:
            run.count, word.hidden = first, <uint8_t*>self._special.data
            self.split_word(run, word)
        return False

    @cython.final
    cdef inline bint _uses_special(self, const uint32_t* ids, size_t count) noexcept nogil:
        cdef size_t index
        if self.has_special:
            for index in range(count):
                if ids[index] >= self._least_special and (<uint8_t*>self._special.data)[ids[index]]:
                    return True
        return False

    cdef int _take_tracked(self, Run* run, const Text* text, const Span* pieces, size_t count) except -1 nogil:
        """Appends the words' tokens and spans. A word is split again if its spans do not follow from cached ids."""
        cdef uint32_t[BATCH_ROOM] counts
        cdef size_t index, end, first = run.count
        cdef Word word
        if run.cache != NULL:
            self.take_cached(run, text, pieces, count, counts)
        for index in range(count):
            word, end = word_at(text, pieces[index], True), run.count
            if run.cache == NULL:
                self._compute(run, word)
                counts[index] = run.count - end
            elif not self._spans_from_widths(run, first, counts[index], word.size):
                self._compute(run, word)
                memcpy(run.spans + first, run.spans + end, counts[index] * sizeof(Span))
                run.count = end
            self._trace(run, text, pieces[index], first, counts[index])
            if run.numbering:
                number_word(run, first, counts[index])
            first += counts[index]
        return 0

    @cython.final
    cdef inline int _trace(self, Run* run, const Text* text, Span piece, size_t first, size_t count) except -1 nogil:
        """Turns a word's spans, which count from its start, into spans of the input."""
        cdef size_t index, start, end, size = piece.end - piece.start
        cdef uint32_t id
        for index in range(first, first + count):
            check_stopped(run.stopped)
            # A span can run past the word's end, as it does in the tokenizers library; see CharBpe.spell.
            start = piece.start + min(<size_t>run.spans[index].start, size - 1)
            end = piece.start + min(<size_t>run.spans[index].end, size)
            run.spans[index], id = origin_of_range(text, start, end), run.ids[index]
            if run.trimming and self.unknown_is_text and id == self.unknown_id:
                run.margins[index] = margins_of(text.data + start, end - start)
            elif run.trimming:
                run.margins[index] = margins_of(token_data(self.spellings, id), token_size(self.spellings, id))
        return 0

    @cython.final
    cdef inline bint _spans_from_widths(self, Run* run, size_t first, size_t count, size_t size) except -1 nogil:
        """Lays the tokens' widths end to end as spans, and returns whether those spans are right.

        No width is ever too large. So if they add up to the word's size, none is too small either.
        """
        cdef size_t index, width, at = 0
        for index in range(first, first + count):
            check_stopped(run.stopped)
            width = (<uint16_t*>self.widths.data)[run.ids[index]]
            if not width:
                return False
            run.spans[index], at = Span(at, at + width), at + width
        return at == size


cdef inline void number_word(Run* run, size_t first, size_t count) noexcept nogil:
    """A word that has no tokens still takes a number, as it does in the tokenizers library."""
    cdef size_t index
    for index in range(first, first + count):
        run.word_ids[index] = run.word
    run.word += not run.inside_word


cdef inline Word word_at(const Text* text, Span piece, bint with_spans) noexcept nogil:
    return Word(text.data + piece.start, piece.end - piece.start, with_spans, NULL)


cdef inline int append_ids(Run* run, const uint32_t* ids, size_t count) except -1 nogil:
    """Copies in blocks of COPIED_IDS, so that the loop usually runs once. It may read one block past the last id."""
    cdef size_t at = 0
    reserve_tokens(run, count + COPIED_IDS)
    cdef uint32_t* out = run.ids + run.count
    cdef uint32_t[COPIED_IDS] part
    run.count += count
    while True:
        copy_unchecked(part, ids + at, sizeof(part))
        memcpy(out + at, part, sizeof(part))
        at += COPIED_IDS
        if at >= count:
            return 0

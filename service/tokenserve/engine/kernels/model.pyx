"""What the three models share: the word cache, offsets, and keeping special tokens out of plain text."""

from libc.stdint cimport uint16_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcmp, memcpy

from .memory cimport release
from .native cimport expected, load_acquire, prefetch
from .stage cimport BATCH_ROOM, margins_of, origin_of_range, reserve_tokens, settle_tokens
from .tables cimport ABSENT, token_data, token_size
from .wordcache cimport COUNT_SHIFT, LAST_ID_MASK, PERMANENT, SHORT_BYTES, SHORT_IDS, Entry, Key, bucket_of, key_of

from tokenserve.errors import UnencodableText


cdef class Model(Stage):
    def __init__(self, Vocabulary vocabulary not None, unknown_id, special_ids, bint byte_fallback):
        self.vocabulary = self.spellings = vocabulary
        if unknown_id is not None and vocabulary.token(unknown_id) is None:
            raise IndexError(unknown_id)
        self.unknown_id = ABSENT if unknown_id is None else unknown_id
        self._special, self.widths = Pages(vocabulary.size), Pages(2 * vocabulary.size)
        for id in special_ids:
            if id != unknown_id and vocabulary.token(id) is not None:
                (<uint8_t*>self._special.data)[<size_t>id] = self.has_special = True
        for byte in range(256):
            id = vocabulary.id_of(f"<0x{byte:02X}>".encode()) if byte_fallback else None
            self.byte_ids[byte] = ABSENT if id is None else id

    cdef int split_word(self, Run* run, Word word) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int fill_widths(self, bytes prefix) except -1:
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
        """The tokens that stand for text which they do not spell."""
        return [self.unknown_id] + [self.byte_ids[byte] for byte in range(256)]

    cdef int start_cache(self) except -1:
        """Starts the cache with the vocabulary's own tokens, split as any word would be."""
        cdef Run* run = <Run*>calloc(1, sizeof(Run))
        cdef Word word = Word(NULL, 0, False, NULL)
        cdef size_t id
        if run == NULL:
            raise MemoryError
        self.cache = WordCache(self.vocabulary.size)
        try:
            for id in range(self.vocabulary.size):
                word.data, word.size, run.count = token_data(self.vocabulary, id), token_size(self.vocabulary, id), 0
                if not 0 < word.size <= SHORT_BYTES:
                    continue
                try:
                    self.split_word(run, word)
                except UnencodableText:
                    continue
                if run.count == 1 and not self._uses_special(run.ids, 1):
                    self.cache.add_short(key_of(self.cache, word.data, word.size), run.ids, 1, PERMANENT)
        finally:
            release(&run.id_buffer)
            release(&run.workspaces[self.slot].text)
            release(&run.workspaces[self.slot].origin)
            release(&run.workspaces[self.slot].scratch)
            free(run)
        return 0

    cdef bint has_bytes(self, const uint8_t* data, size_t size) noexcept nogil:
        cdef size_t at
        for at in range(size):
            if self.byte_ids[data[at]] == ABSENT:
                return False
        return True

    cdef int take(self, Run* run, const Text* text, const Span* pieces, size_t count) except -1 nogil:
        cdef size_t index
        cdef Word word
        if run.words != NULL:
            with gil:
                for index in range(count):
                    (<list>run.words).append((text.data[pieces[index].start:pieces[index].end], None))
        elif run.tracking:
            for index in range(count):
                self._take_tracked(run, text, pieces[index])
        elif run.cache != NULL:
            self._take_cached(run, text, pieces, count)
        else:
            for index in range(count):
                word = Word(text.data + pieces[index].start, pieces[index].end - pieces[index].start, False, NULL)
                self._compute(run, word)
        return settle_tokens(run)

    cdef int _take_cached(self, Run* run, const Text* text, const Span* pieces, size_t count) except -1 nogil:
        # Two passes, so that every bucket is on its way from memory before the first is read.
        cdef Key[BATCH_ROOM] keys
        cdef const Entry* buckets[BATCH_ROOM]
        cdef const uint8_t* data = text.data
        cdef const Entry* entry
        cdef uint32_t* out
        cdef uint32_t last
        cdef size_t index
        cdef Key key
        for index in range(count):
            key = key_of(<WordCache>run.cache, data + pieces[index].start, pieces[index].end - pieces[index].start)
            keys[index], buckets[index] = key, bucket_of(<WordCache>run.cache, key)
            prefetch(buckets[index])
        reserve_tokens(run, count * SHORT_IDS)
        out = run.ids + run.count
        for index in range(count):
            key, entry = keys[index], buckets[index]
            entry += difference(entry, key) != 0
            if expected(difference(entry, key) == 0):
                last = entry.ids[SHORT_IDS - 1]
                memcpy(out, entry.ids, sizeof(entry.ids))
                out[SHORT_IDS - 1] = last & LAST_ID_MASK
                out += last >> COUNT_SHIFT
            else:
                run.count = out - run.ids
                self._take_missed(run, data + pieces[index].start, pieces[index].end - pieces[index].start)
                reserve_tokens(run, (count - index) * SHORT_IDS)
                out = run.ids + run.count
        run.count = out - run.ids
        return 0

    cdef int _take_missed(self, Run* run, const uint8_t* word, size_t size) except -1 nogil:
        cdef size_t count = 0, first = run.count
        cdef const uint32_t* ids = (<WordCache>run.cache).find_long(word, size, &count)
        if ids != NULL:
            reserve_tokens(run, count)
            memcpy(run.ids + first, ids, count * sizeof(uint32_t))
            run.count += count
        elif self._compute(run, Word(word, size, False, NULL)):
            (<WordCache>run.cache).add(word, size, run.ids + first, run.count - first)
        return 0

    cdef int _compute(self, Run* run, Word word) except -1 nogil:
        """Splits a word. Returns whether the split holds with special-token parsing both on and off."""
        cdef size_t first = run.count
        self.split_word(run, word)
        if not self._uses_special(run.ids + first, run.count - first):
            return True
        if not run.parse_special:
            run.count, word.hidden = first, <uint8_t*>self._special.data
            self.split_word(run, word)
        return False

    cdef bint _uses_special(self, const uint32_t* ids, size_t count) noexcept nogil:
        cdef size_t index
        if self.has_special:
            for index in range(count):
                if (<uint8_t*>self._special.data)[ids[index]]:
                    return True
        return False

    cdef int _take_tracked(self, Run* run, const Text* text, Span piece) except -1 nogil:
        cdef size_t index, start, end, first = run.count, size = piece.end - piece.start
        cdef uint32_t id
        if run.cache != NULL:
            self._take_cached(run, text, &piece, 1)
        if run.cache == NULL or not self._spans_from_widths(run, first, size):
            run.count = first
            self._compute(run, Word(text.data + piece.start, size, True, NULL))
        for index in range(first, run.count):
            # tokenizers' own spans can run past the word; see CharBpe.spell.
            start = piece.start + min(<size_t>run.spans[index].start, size - 1)
            end = piece.start + min(<size_t>run.spans[index].end, size)
            run.spans[index], id = origin_of_range(text, start, end), run.ids[index]
            if run.trimming and self.unknown_is_text and id == self.unknown_id:
                run.margins[index] = margins_of(text.data + start, end - start)
            elif run.trimming:
                run.margins[index] = margins_of(token_data(self.spellings, id), token_size(self.spellings, id))
        return 0

    cdef bint _spans_from_widths(self, Run* run, size_t first, size_t size) noexcept nogil:
        """No width is too large, so if they add up to the word, each is right."""
        cdef size_t index, width, at = 0
        for index in range(first, run.count):
            width = (<uint16_t*>self.widths.data)[run.ids[index]]
            if not width:
                return False
            run.spans[index], at = Span(at, at + width), at + width
        return at == size


cdef inline uint64_t difference(const Entry* entry, Key key) noexcept nogil:
    cdef uint64_t high = load_acquire(&entry.key.high)
    return (high ^ key.high) | (entry.key.low ^ key.low)

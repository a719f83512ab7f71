"""The distinct words of a corpus, and how often each occurs: all that training keeps of it."""

from libc.stdlib cimport qsort
from libc.string cimport memcmp, memcpy

from tokenserve.engine.kernel_api cimport (
    CODE_POINTS, Run, Span, Text, Vocabulary, count_chars, hash_bytes, read_char, release, reserve,
)

from os import urandom

from tokenserve.errors import InvalidCorpus

cdef enum:
    MAX_DISTINCT_BYTES = 1 << 30

ctypedef struct Stretch:  # The words from this position on have this count.
    size_t position
    int64_t count


cdef int by_count(const void* first, const void* second) noexcept nogil:
    cdef const Counted* a = <const Counted*>first
    cdef const Counted* b = <const Counted*>second
    if a.count != b.count:
        return 1 if a.count < b.count else -1
    return 1 if a.start > b.start else -1


cdef class WordCounts(WordEncoder):
    """A last stage that counts words and does not encode them. Words of over `max_chars` characters are left out.

    Unlike other stages it changes as it runs, so only one thread may use it.
    """

    def __init__(self, size_t max_chars=MAX_DISTINCT_BYTES):
        WordEncoder.__init__(self, Vocabulary([]), None, (), False)
        self._seed, self._max_chars = int.from_bytes(urandom(8)), max_chars
        self._rehash(1 << 12)

    def __dealloc__(self):
        release(&self._text)
        release(&self._words)

    def __len__(self):
        return self.size

    def add(self, str word not None, int64_t count):
        cdef bytes encoded = word.encode()
        if encoded and count > 0:
            self._add(encoded, len(encoded), count)

    def items(self):
        """Each word with its count."""
        cdef size_t index
        cdef Counted word
        for index in range(self.size):
            word = counted_word(self, index)
            yield (<const char*>word_data(self, word))[:word.size].decode(), word.count

    def alphabet(self, bint after_first=False):
        """How often each character occurs, in code point order. With `after_first`, each word's first is skipped."""
        cdef Pages pages = Pages(CODE_POINTS * sizeof(int64_t))
        cdef int64_t* counts = <int64_t*>pages.data
        cdef size_t index, at
        cdef uint32_t code
        cdef Counted word
        for index in range(self.size):
            word = counted_word(self, index)
            at = read_char(word_data(self, word), &code) if after_first else 0
            while at < word.size:
                at += read_char(word_data(self, word) + at, &code)
                counts[code] += word.count
        return {chr(code): counts[code] for code in range(<uint32_t>CODE_POINTS) if counts[code]}

    cdef int take(self, Run* run, const Text* text, const Span* pieces, size_t count) except -1 nogil:
        cdef size_t index
        for index in range(count):
            self._add(text.data + pieces[index].start, pieces[index].end - pieces[index].start, 1)
        return 0

    cdef uint32_t* _slot(self, const uint8_t* data, size_t size) noexcept nogil:
        cdef uint32_t* slots = <uint32_t*>self._slots.data
        cdef uint64_t at = hash_bytes(data, size, self._seed) & self._mask
        cdef Counted word
        while slots[at]:
            word = counted_word(self, slots[at] - 1)
            if word.size == size and memcmp(word_data(self, word), data, size) == 0:
                break
            at = (at + 1) & self._mask
        return slots + at

    cdef int _rehash(self, size_t slots) except -1:
        cdef size_t index
        self._slots, self._mask = Pages(slots * sizeof(uint32_t), True), slots - 1
        for index in range(self.size):
            self._slot(word_data(self, counted_word(self, index)), counted_word(self, index).size)[0] = index + 1
        return 0

    cdef int _add(self, const uint8_t* data, size_t size, int64_t count) except -1 nogil:
        if size > self._max_chars and count_chars(data, size) > self._max_chars:
            return 0
        cdef uint32_t* slot = self._slot(data, size)
        self.total += count
        if slot[0]:
            (<Counted*>self._words.data)[slot[0] - 1].count += count
            return 0
        if self.text_size + size > MAX_DISTINCT_BYTES:
            with gil:
                raise InvalidCorpus(
                    "the corpus has over a gigabyte of distinct words", remedy="train on a sample of it"
                )
        memcpy(<uint8_t*>reserve(&self._text, self.text_size + size) + self.text_size, data, size)
        reserve(&self._words, (self.size + 1) * sizeof(Counted))
        (<Counted*>self._words.data)[self.size] = Counted(self.text_size, size, count)
        self.text_size += size
        self.size += 1
        slot[0] = self.size
        if 2 * self.size > self._mask:
            with gil:
                self._rehash(2 * (self._mask + 1))
        return 0


cdef class Spelled:
    """All the distinct words as one array of symbols, with the commonest word first. counting.pxd has a picture.

    In that order, words with the same count are together, so a count is stored once for each such stretch. `first`
    gives the symbol for each character at the start of a word, and `later` for one anywhere else. With `in_bytes`,
    each byte is a symbol, and is looked up as the character with that number.
    """

    def __init__(self, WordCounts counts not None, dict first not None, dict later not None, bint in_bytes):
        cdef Pages pages = Pages(2 * CODE_POINTS * sizeof(uint32_t))
        cdef uint32_t* symbol_of = <uint32_t*>pages.data
        cdef size_t index, at, start
        cdef uint32_t code
        cdef Counted word
        for start, symbols in ((0, first), (CODE_POINTS, later)):
            for char, symbol in symbols.items():
                symbol_of[start + <size_t>ord(char)] = symbol
        if counts.size:
            qsort(counts._words.data, counts.size, sizeof(Counted), by_count)
        counts._rehash(counts._mask + 1)
        self.symbols = <uint32_t*>reserve(&self._symbols, (counts.text_size + counts.size + 1) * sizeof(uint32_t))
        self.symbols[0], self.size = SEPARATOR, 1
        for index in range(counts.size):
            word, at = counted_word(counts, index), 0
            if index == 0 or word.count != counted_word(counts, index - 1).count:
                reserve(&self._stretches, (self._stretch_count + 1) * sizeof(Stretch))
                (<Stretch*>self._stretches.data)[self._stretch_count] = Stretch(self.size, word.count)
                self._stretch_count += 1
            while at < word.size:
                start, code = CODE_POINTS if at else 0, word_data(counts, word)[at]
                at += 1 if in_bytes else read_char(word_data(counts, word) + at, &code)
                self.symbols[self.size] = symbol_of[start + code]
                self.size += 1
            self.symbols[self.size] = SEPARATOR
            self.size += 1

    def __dealloc__(self):
        release(&self._symbols)
        release(&self._stretches)

    cdef int64_t weight_at(self, size_t position) noexcept nogil:
        """How often the word at this position occurs. Most words are in the last stretch, so that is tried first."""
        cdef const Stretch* stretch = <Stretch*>self._stretches.data
        cdef size_t half, left = self._stretch_count
        if position >= stretch[left - 1].position:
            return stretch[left - 1].count
        while left > 1:
            half = left // 2
            stretch, left = stretch + (half if stretch[half].position <= position else 0), left - half
        return stretch.count

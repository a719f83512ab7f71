"""BPE over bytes and over characters: spell a word in symbols, then merge them."""

cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from ...base.memory cimport Pages, reserve
from ...base.utf8 cimport CODE_POINTS, char_size, read_char
from ...chain.stage cimport BATCH_ROOM, STRIDE, Run, Span, Workspace, check_stopped, reserve_tokens
from ...tables.ids cimport ABSENT
from ...tables.vocabulary cimport Vocabulary, token_data, token_size
from ..word_encoder cimport Word, WordEncoder
from ..wordcache cimport SHORT_BYTES, Miss
from .characters cimport CharacterMerges
from .early_merges cimport EARLY_WORD_BYTES, EarlyMerges
from .long_words cimport MergeJob
from .merges cimport Merges
from .short_words cimport (
    EDGE, GROUP_SYMBOLS, GROUP_WORDS, SHORT_WORD_SYMBOLS, WordGroup, add_word, clear_group, close_gaps, next_symbols,
    size_of_word,
)

from functools import partial

from tokenserve.engine.byte_level import ALPHABET
from tokenserve.engine.pipeline import unspelled_vocabulary

ctypedef struct Symbols:  # A word before any merge: usually one token for each of its bytes or characters.
    uint32_t* ids
    uint32_t* ends  # Where each ends in the word; NULL unless spans are wanted.
    size_t count, end


cdef inline void add_symbol(Symbols* symbols, uint32_t id, size_t width) noexcept nogil:
    symbols.ids[symbols.count] = id
    symbols.end += width
    if symbols.ends != NULL:
        symbols.ends[symbols.count] = symbols.end
    symbols.count += 1


cdef inline uint32_t unless_hidden(Word word, uint32_t id) noexcept nogil:
    return <uint32_t>ABSENT if word.hidden != NULL and id != ABSENT and word.hidden[id] else id


cdef class Bpe(WordEncoder):
    cdef Merges merges
    cdef bint whole_words  # A word that is a token is taken as it is, even if no merges lead to it.
    cdef size_t symbols_per_byte  # The most symbols that one byte of a word can become.

    cdef int spell(self, Word word, Symbols* symbols, Run* run) except -1 nogil:
        """Appends the word's symbols. Each subclass has its own way."""
        return 0

    cdef int convert_spans(self, Run* run, Word word, size_t count) except -1 nogil:
        """A subclass whose `spell` does not measure in bytes of the word converts the new tokens' spans here."""
        return 0

    cdef int split_word(self, Run* run, Word word) except -1 nogil:
        cdef Workspace* workspace = &run.workspaces[self.slot]
        cdef size_t index, count, last, room = word.size * self.symbols_per_byte
        cdef uint32_t id = ABSENT
        if self.whole_words and not run.sampling.on:
            id = unless_hidden(word, self.vocabulary.find(word.data, word.size))
        reserve_tokens(run, room)
        if id != ABSENT:
            run.ids[run.count] = id
            if word.with_spans:
                run.spans[run.count] = Span(0, word.size)
            run.count += 1
            return 0
        # The memory has three parts of `room` numbers:   [ symbols.ids | job.firsts | symbols.ends, if wanted ]
        cdef uint32_t* memory = <uint32_t*>reserve(&workspace.text, (2 + word.with_spans) * room * sizeof(uint32_t))
        cdef Symbols symbols = Symbols(memory, NULL, 0, 0)
        if word.with_spans:
            symbols.ends = memory + 2 * room
        self.spell(word, &symbols, run)
        cdef MergeJob job = MergeJob(
            symbols.ids, symbols.count, run.ids + run.count, memory + room, &workspace.scratch, word.hidden, NULL,
            run.stopped,
        )
        if run.sampling.on:
            job.sampling = &run.sampling
        count = self.merges.merge(&job)
        if word.with_spans:
            for index in range(count):
                check_stopped(run.stopped)
                last = job.firsts[index + 1] if index + 1 < count else symbols.count
                run.spans[run.count + index] = Span(
                    symbols.ends[job.firsts[index] - 1] if index else 0, symbols.ends[last - 1]
                )
            self.convert_spans(run, word, count)
        run.count += count
        return 0

    cdef int fill_group(self, WordGroup* group, Miss** words, size_t count, Run* run) except -1 nogil:
        """Adds the words' symbols. A subclass may reorder the words, and make some merges in a quicker way."""
        cdef Symbols symbols
        cdef size_t index
        for index in range(count):
            symbols = Symbols(next_symbols(group), NULL, 0, 0)
            self.spell(Word(words[index].data, words[index].size, False, NULL), &symbols, run)
            add_word(group, symbols.count)
        return 0

    cdef int split_together(self, Run* run, Miss** words, size_t count) except -1 nogil:
        """Merges the short words in groups, as short_words.pxd describes, and finds those that are whole tokens."""
        cdef uint64_t[BATCH_ROOM] hashes
        cdef size_t index, size, room = 0
        for index in range(count):
            # Besides its merged ids, a word may need places for an EDGE, and for its id as a whole token.
            room += min(words[index].size * self.symbols_per_byte, <size_t>SHORT_WORD_SYMBOLS) + 2
        cdef uint32_t* out = <uint32_t*>reserve(&run.split_ids, room * sizeof(uint32_t))
        if not self.whole_words:
            self.merge_in_groups(run, words, count, out)
            return 0
        for index in range(count):
            size = min(words[index].size, self.vocabulary.longest)
            hashes[index] = self.vocabulary.start_find(words[index].data, size)
        # The word cache has nearly all the short tokens, so the short words are merged while their slots are fetched.
        out += self.find_whole_words(words, hashes, count, False, out)
        out += self.merge_in_groups(run, words, count, out)
        self.find_whole_words(words, hashes, count, True, out)
        return 0

    cdef size_t find_whole_words(
        self, Miss** words, const uint64_t* hashes, size_t count, bint are_short, uint32_t* out
    ) noexcept nogil:
        """Gives each of the short or the long words that is a token that id. Returns how many it stored at `out`."""
        cdef size_t index, found = 0
        for index in range(count):
            if (words[index].size <= SHORT_BYTES) == are_short:
                out[found] = self.vocabulary.finish_find(words[index].data, words[index].size, hashes[index])
                if out[found] != ABSENT:
                    words[index].ids, words[index].count = out + found, 1
                    found += 1
        return found

    cdef Py_ssize_t merge_in_groups(self, Run* run, Miss** words, size_t count, uint32_t* out) except -1 nogil:
        """Merges the words that have no ids yet, and stores their ids at `out`. Returns how many places that took."""
        cdef Miss* members[GROUP_WORDS]
        cdef size_t index, most_symbols, member_count = 0, places = 1, stored = 0
        for index in range(count):
            most_symbols = words[index].size * self.symbols_per_byte
            if words[index].ids != NULL or most_symbols > SHORT_WORD_SYMBOLS:
                continue
            if member_count == GROUP_WORDS or places + most_symbols + 1 > GROUP_SYMBOLS:
                stored += self.merge_members(run, members, member_count, out + stored)
                member_count, places = 0, 1
            members[member_count] = words[index]
            member_count, places = member_count + 1, places + most_symbols + 1
        return stored + self.merge_members(run, members, member_count, out + stored)

    cdef Py_ssize_t merge_members(self, Run* run, Miss** members, size_t count, uint32_t* out) except -1 nogil:
        """Does that for words that fit in one group."""
        cdef WordGroup group
        cdef size_t index
        clear_group(&group)
        self.fill_group(&group, members, count, run)
        self.merges.merge_together(&group)
        close_gaps(&group)
        memcpy(out, group.ids + 1, (group.starts[count] - 1) * sizeof(uint32_t))
        for index in range(count):
            members[index].ids, members[index].count = out + group.starts[index] - 1, size_of_word(&group, index)
        return group.starts[count] - 1


cdef class ByteBpe(Bpe):
    """Works on the bytes themselves, not on their spelling. A byte without a token is dropped."""

    cdef uint32_t[256] symbol_of
    cdef uint8_t[256] spelled_size
    cdef bint has_every_byte
    cdef CharacterMerges characters
    cdef EarlyMerges early_merges

    def __init__(self, model, special_ids):
        cdef Vocabulary vocabulary = model.vocabulary if model.raw_bytes else unspelled_vocabulary(model)
        WordEncoder.__init__(self, vocabulary, None, special_ids, False)
        self.spellings, self.merges, self.whole_words = model.vocabulary, <Merges?>model.merges, model.whole_words
        self.symbols_per_byte = 1
        for byte in range(256):
            id = vocabulary.id_of(bytes([byte]))
            self.symbol_of[byte] = ABSENT if id is None else id
            self.spelled_size[byte] = len(ALPHABET[byte].encode())
        # For these tables, a byte that has no token is an EDGE, which is in no pair.
        symbols = [min(self.symbol_of[byte], EDGE) for byte in range(256)]
        self.has_every_byte = EDGE not in symbols
        self.characters = model.derived("characters", partial(CharacterMerges.of, self.merges, vocabulary, symbols))
        self.early_merges = model.derived("early merges", partial(EarlyMerges.of, self.merges, symbols))
        self.fill_widths(b"")
        self.start_cache()

    cdef int fill_group(self, WordGroup* group, Miss** words, size_t count, Run* run) except -1 nogil:
        """Short words that end in ASCII make their early merges, and the others have their characters merged."""
        cdef size_t index, last, early_count = 0
        cdef Miss* word
        for index in range(0 if self.has_every_byte else count):
            if self.drops_a_byte(words[index]):
                return Bpe.fill_group(self, group, words, count, run)
        # This moves the first kind to the front, without a branch.
        for index in range(count):
            word = words[index]
            words[index] = words[early_count]
            words[early_count] = word
            last = word.size - (word.size > 0)
            early_count += (word.data[last] < 0x80) & (last < min(word.size, <size_t>EARLY_WORD_BYTES))
        self.early_merges.add_words(group, words, early_count, self.symbol_of, self.merges.view.id_of_rank)
        for index in range(early_count, count):
            word = words[index]
            add_word(group, self.characters.spell(word.data, word.size, self.symbol_of, next_symbols(group)))
        return 0

    @cython.final
    cdef inline bint drops_a_byte(self, const Miss* word) noexcept nogil:
        cdef size_t at
        for at in range(word.size):
            if self.symbol_of[word.data[at]] == ABSENT:
                return True
        return False

    cdef int spell(self, Word word, Symbols* symbols, Run* run) except -1 nogil:
        cdef size_t at
        cdef uint32_t id
        # Checking the stop flag would slow this loop, so a huge word takes the general loop below, which checks it.
        if self.has_every_byte and word.hidden == NULL and symbols.ends == NULL and word.size <= 16 * STRIDE:
            for at in range(word.size):
                symbols.ids[at] = self.symbol_of[word.data[at]]
            symbols.count = word.size
            return 0
        for at in range(word.size):
            check_stopped(run.stopped)
            id = unless_hidden(word, self.symbol_of[word.data[at]])
            if id != ABSENT:
                add_symbol(symbols, id, self.spelled_size[word.data[at]])
        return 0

    cdef int convert_spans(self, Run* run, Word word, size_t count) except -1 nogil:
        # The tokenizers library measures spans on the byte-level spelling, where a space is "Ġ" and takes two bytes.
        # `spell` does the same, so that a dropped byte shifts the later spans by just as much. This converts them back.
        cdef Span* spans = run.spans + run.count
        cdef size_t index, start, at = 0, spelled = self.spelled_size[word.data[0]]
        for index in range(count):
            check_stopped(run.stopped)
            while spelled <= spans[index].start:
                at += 1
                spelled += self.spelled_size[word.data[at]]
            start = at
            while spelled < spans[index].end:
                at += 1
                spelled += self.spelled_size[word.data[at]]
            spans[index] = Span(start, at + 1)
        return 0


cdef class CharBpe(Bpe):
    """Starts from characters. `prefix` goes before each but the word's first, and `suffix` after its last."""

    cdef Pages symbol_of  # A uint32 for each code point: its token's id plus 1, or 0 if it has no token.
    cdef bytes prefix, suffix
    cdef const char* prefix_data
    cdef const char* suffix_data
    cdef size_t prefix_size, suffix_size
    cdef bint fuse_unknown

    def __init__(self, model, special_ids):
        cdef Vocabulary vocabulary = model.vocabulary
        cdef bytes prefix = model.prefix.encode(), suffix = model.suffix.encode()
        cdef size_t id, size
        cdef uint32_t code
        WordEncoder.__init__(self, vocabulary, model.unknown_id, special_ids, model.byte_fallback)
        self.merges, self.whole_words, self.fuse_unknown = <Merges?>model.merges, model.whole_words, model.fuse_unknown
        self.prefix, self.prefix_data, self.prefix_size = prefix, prefix, len(prefix)
        self.suffix, self.suffix_data, self.suffix_size = suffix, suffix, len(suffix)
        self.symbols_per_byte = 1 + (len(prefix) + len(suffix) if model.byte_fallback else 0)
        self.symbol_of = Pages(4 * CODE_POINTS)
        for id in range(vocabulary.size):
            size = token_size(vocabulary, id)
            if size and read_char(token_data(vocabulary, id), &code) == size:
                (<uint32_t*>self.symbol_of.data)[code] = id + 1
        if not prefix and not suffix and not any([self.merges.takes_part(id) for id in self.stand_in_ids()]):
            self.fill_widths(b"")
        self.start_cache()

    cdef int spell(self, Word word, Symbols* symbols, Run* run) except -1 nogil:
        # This copies three oddities of the tokenizers library, so that ids and offsets match it:
        # - If there is no unknown token, a character that has no token is dropped, and later spans shift back.
        # - Byte fallback also encodes the prefix and the suffix, so spans can run past the word.
        # - An unknown token is held back in case the next one fuses with it, and fallback bytes are written before it.
        cdef Workspace* workspace = &run.workspaces[self.slot]
        cdef size_t size, spelled_size, byte, at = 0, unknown = 0
        cdef const uint8_t* spelled
        cdef uint32_t code, id
        while at < word.size:
            check_stopped(run.stopped)
            spelled = word.data + at
            size = spelled_size = read_char(spelled, &code)
            if self.prefix_size or self.suffix_size:
                spelled_size = self.add_affixes(word, at, workspace)
                spelled = <uint8_t*>workspace.origin.data
                id = self.vocabulary.find(spelled, spelled_size)
            else:
                # A 0 wraps around to 0xFFFFFFFF, which the mask turns into ABSENT. A real id is left as it is.
                id = ((<uint32_t*>self.symbol_of.data)[code] - 1) & ABSENT
            id, at = unless_hidden(word, id), at + size
            if id == ABSENT and self.has_bytes(spelled, spelled_size):
                for byte in range(spelled_size):
                    add_symbol(symbols, self.byte_ids[spelled[byte]], 1)
                continue
            if unknown and (id != ABSENT or not self.fuse_unknown):
                add_symbol(symbols, self.unknown_id, unknown)
                unknown = 0
            if id != ABSENT:
                add_symbol(symbols, id, size)
            elif self.unknown_id != ABSENT:
                unknown += size
        if unknown:
            add_symbol(symbols, self.unknown_id, unknown)
        return 0

    cdef Py_ssize_t add_affixes(self, Word word, size_t at, Workspace* workspace) except -1 nogil:
        """Writes the character at `at` with its prefix and suffix into workspace.origin, and returns the size."""
        cdef size_t size = char_size(word.data[at])
        cdef size_t before = self.prefix_size if at else 0
        cdef size_t after = self.suffix_size if at + size == word.size else 0
        cdef uint8_t* out = <uint8_t*>reserve(&workspace.origin, before + size + after)
        memcpy(out, self.prefix_data, before)
        memcpy(out + before, word.data + at, size)
        memcpy(out + before + size, self.suffix_data, after)
        return before + size + after

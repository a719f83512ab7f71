"""BPE's merges: the best-ranked neighbours join until none do. The leftmost wins a tie."""

cimport cython
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy

from ...base.memory cimport Buffer, checked_array, release, reserve
from ...base.native cimport prefetch
from ...base.vector cimport use_vectors, vector_void
from ...tables.ids cimport ABSENT
from ...tables.pairs cimport pair_bucket, pair_key, pair_value
from ...tables.vocabulary cimport token_data, token_size
from .long_words cimport merge_in_windows
from .short_words cimport GONE, SHORT_WORD_SYMBOLS, add_word, clear_group, joined_id, merge_group, next_symbols

from tokenserve.errors import InvalidVocabulary

cdef enum:
    PART = 1      # The token is the left or the right part of some merge.
    MADE = 2      # Some merge makes the token.
    WINDOW = 512  # A long word is first tried in windows of this many symbols.
    TOKENS_AT_ONCE = 32

ctypedef struct Cut:  # The token `id`, cut in two after `at` bytes.
    uint32_t id, at
    uint64_t left, right  # These first hold the parts' hashes, and then their ids.


@cython.final
cdef class Merges:
    @staticmethod
    def listed(size_t vocabulary_size, triples):
        """Builds the merges from a flat sequence of ids: left, right, joined, left, right, joined... best first.

        If a pair is listed twice, its later rank counts.
        """
        cdef array.array flat = checked_array(triples, "I")
        cdef size_t rank, count = len(flat) // 3
        cdef const uint32_t* triple
        cdef Merges merges = Merges.__new__(Merges)
        merges._start(vocabulary_size, count, count)
        for rank in range(count):
            triple = flat.data.as_uints + 3 * rank
            if max(triple[0], triple[1], triple[2]) >= vocabulary_size:
                raise IndexError("a merge is outside the vocabulary")
            merges._id_of_rank.data.as_uints[rank] = triple[2]
            merges._add(triple[0], triple[1], rank, triple[2])
        return merges._finished()

    @staticmethod
    def ranked(Vocabulary vocabulary not None, rank_of_id):
        """Builds the merges for a vocabulary that ranks its tokens and lists no pairs, as tiktoken's do.

        Any two tokens merge if together they spell a third, at the third's rank. A rank of -1 keeps a token out of all
        merges.
        """
        cdef array.array given = checked_array(rank_of_id, "i")
        cdef const int* rank_of = given.data.as_ints
        cdef size_t id
        cdef Merges merges = Merges.__new__(Merges)
        if len(given) != vocabulary.size:
            raise ValueError("every id needs a rank")
        merges._start(vocabulary.size, max(given, default=0) + 1, 2 * vocabulary.size)
        cdef bytearray sharers = bytearray(len(merges._id_of_rank))
        for id in range(vocabulary.size):
            if rank_of[id] >= 0:
                merges._id_of_rank.data.as_uints[rank_of[id]] = ABSENT if sharers[rank_of[id]] else id
                sharers[rank_of[id]] = True
        for id in range(0, vocabulary.size, TOKENS_AT_ONCE):
            merges._add_cuts(vocabulary, rank_of, id, min(id + TOKENS_AT_ONCE, <size_t>vocabulary.size))
        return merges._finished()

    cdef int _add_cuts(self, Vocabulary vocabulary, const int* rank_of, size_t start, size_t stop) except -1:
        """Adds each way to cut these tokens in two. Each pass starts fetching what the next one reads."""
        cdef Buffer memory = Buffer(NULL, 0)
        cdef Cut* cuts = <Cut*>reserve(&memory, (vocabulary.starts[stop] - vocabulary.starts[start]) * sizeof(Cut))
        cdef Cut* cut
        cdef size_t id, at, index, size, count = 0
        cdef const uint8_t* token
        try:
            for id in range(start, stop):
                token, size = token_data(vocabulary, id), token_size(vocabulary, id)
                for at in range(1, size if rank_of[id] >= 0 else 0):
                    cuts[count] = Cut(
                        id, at, vocabulary.start_find(token, at), vocabulary.start_find(token + at, size - at)
                    )
                    count += 1
            for index in range(count):
                cut = cuts + index
                token, size = token_data(vocabulary, cut.id), token_size(vocabulary, cut.id)
                cut.right = vocabulary.finish_find(token + cut.at, size - cut.at, cut.right)
                cut.left = vocabulary.finish_find(token, cut.at, cut.left) if cut.right != ABSENT else ABSENT
                if cut.left != ABSENT:
                    prefetch(self.ranks.pairs.slots + pair_bucket(&self.ranks.pairs, pair_key(cut.left, cut.right)))
            for index in range(count):
                cut = cuts + index
                if cut.left != ABSENT and rank_of[cut.left] >= 0 and rank_of[cut.right] >= 0:
                    self._add(cut.left, cut.right, rank_of[cut.id], cut.id)
                    if self._id_of_rank.data.as_uints[rank_of[cut.id]] == ABSENT:
                        self._tied.put(cut.left, cut.right, cut.id)
        finally:
            release(&memory)
        return 0

    cdef int _start(self, size_t vocabulary_size, size_t ranks, size_t pairs) except -1:
        if ranks >= ABSENT:
            raise InvalidVocabulary(f"there are over {ABSENT - 1:,} merges")
        self.ranks, self._tied, self._roles = PairTable(pairs), PairTable(), bytearray(vocabulary_size)
        self._id_of_rank = checked_array([ABSENT], "I") * ranks
        return 0

    def __reduce__(self):
        return Merges, (), (self.ranks, self._tied, self._id_of_rank, self._roles)

    def __setstate__(self, state):
        self.ranks, self._tied, self._id_of_rank, self._roles = state
        self._finished()

    def get(self, pair):
        """The rank of a pair of ids and the id that they make, or None."""
        cdef uint32_t left = pair[0], right = pair[1], rank = pair_value(&self.ranks.pairs, left, right)
        return None if rank == ABSENT else (rank, joined_id(&self.view, rank, left, right))

    def takes_part(self, size_t id):
        return id < <size_t>len(self._roles) and bool(self._roles[id] & PART)

    def made_ids(self):
        return [id for id, role in enumerate(self._roles) if role & MADE]

    cdef int _add(self, uint32_t left, uint32_t right, uint32_t rank, uint32_t made) except -1:
        cdef char* roles = self._roles
        roles[left] |= PART
        roles[right] |= PART
        roles[made] |= MADE
        return self.ranks.put(left, right, rank)

    cdef Merges _finished(self):
        cdef const uint32_t* ids = self._id_of_rank.data.as_uints
        cdef size_t rank, count = len(self._id_of_rank)
        cdef uint32_t first_id = ids[0] if count else 0
        cdef bint in_order = True
        for rank in range(count):
            in_order &= ids[rank] != ABSENT and ids[rank] == first_id + rank
        self.view = Ranks(self.ranks.pairs, self._tied.pairs, ids, in_order, first_id)
        self._vectors = use_vectors()
        return self

    cdef Py_ssize_t merge(self, MergeJob* job) except -1 nogil:
        """Merges one word, and returns the number of tokens. If a window proves too small, it tries a larger one."""
        cdef size_t window = WINDOW
        cdef Py_ssize_t count = 0
        if job.count <= SHORT_WORD_SYMBOLS and job.hidden == NULL and job.sampling == NULL:
            return self._merge_short_word(job)
        while not count and job.count:
            count, window = merge_in_windows(&self.view, job, window), window * 8
        return count

    cdef void merge_together(self, WordGroup* group) noexcept nogil:
        if self._vectors:
            merge_group_vectorized(group, &self.view)
        else:
            merge_group(group, self.view)

    cdef size_t _merge_short_word(self, MergeJob* job) noexcept nogil:
        cdef WordGroup group
        cdef size_t at, made = 0
        clear_group(&group)
        cdef uint32_t* symbols = next_symbols(&group)
        memcpy(symbols, job.symbols, job.count * sizeof(uint32_t))
        add_word(&group, job.count)
        self.merge_together(&group)
        for at in range(job.count):
            if symbols[at] != GONE:
                job.ids[made], job.firsts[made] = symbols[at], at
                made += 1
        return made


cdef vector_void merge_group_vectorized(WordGroup* group, const Ranks* ranks) noexcept nogil:
    merge_group(group, ranks[0])

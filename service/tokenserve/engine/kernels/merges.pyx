"""BPE's loop: join the best-ranked neighbours until none join. The leftmost wins a tie."""

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcmp, memcpy

from .lanes cimport DENSE, LANE_SYMBOLS, clear_lanes, fill_lane, free_lane, joined_id, merge_lanes, read_lane
from .memory cimport checked_array, release, reserve
from .native cimport prefetch
from .stage cimport next_random
from .tables cimport ABSENT, pair_bucket, pair_key, pair_value, token_data, token_size
from .vector cimport use_vectors, wide

from tokenserve.errors import InvalidVocabulary

cdef enum:
    PART = 1
    MADE = 2
    WINDOW = 512
    TOKENS_AT_ONCE = 32

ctypedef struct Cut:
    uint32_t id, at
    uint64_t left, right  # The parts' hashes, and then their ids.

ctypedef struct Link:
    uint32_t id, previous, next


@cython.final
cdef class Merges:
    @staticmethod
    def listed(size_t vocabulary_size, triples):
        """From (left, right, joined) ids in a flat sequence, best first. A repeated pair has its last rank."""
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
        """Any two ranked tokens join if they spell a third. A rank of -1 keeps a token out of all merges."""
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
                    cuts[count] = Cut(id, at, vocabulary.expect(token, at), vocabulary.expect(token + at, size - at))
                    count += 1
            for index in range(count):
                cut = cuts + index
                token, size = token_data(vocabulary, cut.id), token_size(vocabulary, cut.id)
                cut.right = vocabulary.find_expected(token + cut.at, size - cut.at, cut.right)
                cut.left = vocabulary.find_expected(token, cut.at, cut.left) if cut.right != ABSENT else ABSENT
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
        self._dense, self._vectors = Pages(DENSE * DENSE * sizeof(uint32_t)), use_vectors()
        return 0

    def get(self, pair):
        """The rank of a pair of ids and the id that they make, or None."""
        cdef uint32_t left = pair[0], right = pair[1], rank = pair_value(&self.ranks.pairs, left, right)
        return None if rank == ABSENT else (rank, joined_id(&self._view, rank, left, right))

    def takes_part(self, size_t id):
        return id < <size_t>len(self._roles) and bool(self._roles[id] & PART)

    def made_ids(self):
        return [id for id, role in enumerate(self._roles) if role & MADE]

    cdef int _add(self, uint32_t left, uint32_t right, uint32_t rank, uint32_t made) except -1:
        cdef char* roles = self._roles
        roles[left] |= PART
        roles[right] |= PART
        roles[made] |= MADE
        if max(left, right) < DENSE:
            (<uint32_t*>self._dense.data)[left * DENSE + right] = rank ^ ABSENT
        return self.ranks.put(left, right, rank)

    cdef Merges _finished(self):
        cdef const uint32_t* ids = self._id_of_rank.data.as_uints
        cdef size_t rank, count = len(self._id_of_rank)
        self._view = Ranks(self.ranks.pairs, self._tied.pairs, <uint32_t*>self._dense.data, ids, True, 0)
        for rank in range(count):
            self._view.first_id = ids[0]
            self._view.in_order &= ids[rank] != ABSENT and ids[rank] == ids[0] + rank
        return self

    cdef Py_ssize_t merge(self, Merging* job) except -1 nogil:
        """Returns the number of tokens."""
        cdef size_t window = WINDOW
        cdef Py_ssize_t count = 0
        if job.count <= LANE_SYMBOLS and job.hidden == NULL and job.sampling == NULL:
            return self._merge_in_a_lane(job)
        while not count and job.count:
            count, window = self._merge_in_windows(job, window), window * 8
        return count

    cdef void merge_together(self, Lanes* lanes) noexcept nogil:
        if self._vectors:
            merge_wide_lanes(lanes, &self._view)
        else:
            merge_lanes(lanes, self._view)

    cdef size_t _merge_in_a_lane(self, Merging* job) noexcept nogil:
        cdef Lanes lanes
        clear_lanes(&lanes)
        memcpy(free_lane(&lanes), job.symbols, job.count * sizeof(uint32_t))
        fill_lane(&lanes, job.count)
        self.merge_together(&lanes)
        return read_lane(&lanes, 0, job.ids, job.firsts)

    cdef Py_ssize_t _merge_in_windows(self, Merging* job, size_t window) except -1 nogil:
        """Merges a long word in linear time. Returns 0 if the window proves too small.

        Tokens are a word's split if every two neighbours, merged alone, stay as they are. Neighbours
        from one window do. So each window starts at a token of the one before, and must make it again.
        """
        cdef Merging part = job[0]
        cdef size_t made, index, step = 0, kept = 0, done = 0, at = 0
        cdef uint32_t overlap = ABSENT
        while True:
            while overlap != ABSENT and repeats(job, at, step, window) and job.ids[done - kept] == overlap:
                for index in range(done + 1, done + kept + 1):
                    job.ids[index], job.firsts[index] = job.ids[index - kept], job.firsts[index - kept] + step
                done, at = done + kept, at + step
            part.symbols, part.count = job.symbols + at, min(window, job.count - at)
            part.ids, part.firsts = job.ids + done, job.firsts + done
            made = self._merge_by_tree(&part)
            if overlap != ABSENT and part.ids[0] != overlap:
                return 0
            for index in range(made):
                part.firsts[index] += at
            if at + part.count == job.count:
                return done + made
            kept = made - 1
            while part.firsts[kept] > at + window - window // 8:
                kept -= 1
            if kept == 0:
                return 0
            # A random split need not, and would not, repeat itself.
            overlap = part.ids[kept] if job.sampling == NULL else <uint32_t>ABSENT
            done, step, at = done + kept, part.firsts[kept] - at, part.firsts[kept]

    cdef Py_ssize_t _merge_by_tree(self, Merging* job) except -1 nogil:
        cdef size_t at, right, after, before, made = 0, dropped = 0, count = job.count
        cdef uint64_t* tree = <uint64_t*>reserve(job.scratch, count * (3 * sizeof(uint64_t) + sizeof(Link)))
        cdef uint64_t* set_aside = tree + 2 * count
        cdef Link* links = <Link*>(set_aside + count)
        cdef uint64_t best
        cdef uint32_t rank_before, rank_after
        for at in range(count):
            links[at] = Link(job.symbols[at], at - 1, at + 1)
            tree[count + at] = candidate(
                self._allowed_rank(job.hidden, job.symbols[at], job.symbols[at + 1]) if at + 1 < count else ABSENT, at
            )
        for at in range(count - 1, 0, -1):
            tree[at] = min(tree[2 * at], tree[2 * at + 1])
        while tree[1] >> 32 != ABSENT:
            best = tree[1]
            at = <uint32_t>best
            if job.sampling != NULL and next_random(job.sampling) < job.sampling.dropout:
                set_aside[dropped], dropped = best, dropped + 1
                update(tree, count, candidate(ABSENT, at))
                continue
            while dropped:
                dropped -= 1
                update(tree, count, set_aside[dropped])
            right = links[at].next
            links[at].id = joined_id(&self._view, best >> 32, links[at].id, links[right].id)
            after = links[at].next = links[right].next
            before, rank_before, rank_after = at, ABSENT, ABSENT
            if after < count:
                links[after].previous = at
                rank_after = self._allowed_rank(job.hidden, links[at].id, links[after].id)
            if at:
                before = links[at].previous
                rank_before = self._allowed_rank(job.hidden, links[before].id, links[at].id)
            update(tree, count, candidate(ABSENT, right))
            update(tree, count, candidate(rank_before, before))
            update(tree, count, candidate(rank_after, at))
        at = 0
        while at < count:
            job.ids[made], job.firsts[made] = links[at].id, at
            made, at = made + 1, links[at].next
        return made

    cdef inline uint32_t _allowed_rank(self, const uint8_t* hidden, uint32_t left, uint32_t right) noexcept nogil:
        cdef uint32_t rank = pair_value(&self.ranks.pairs, left, right)
        if not self._view.in_order:
            prefetch(self._view.id_of_rank + (rank if rank != ABSENT else 0))
        if hidden != NULL and rank != ABSENT and hidden[joined_id(&self._view, rank, left, right)]:
            return ABSENT
        return rank


cdef wide merge_wide_lanes(Lanes* lanes, const Ranks* ranks) noexcept nogil:
    merge_lanes(lanes, ranks[0])


cdef inline bint repeats(const Merging* job, size_t at, size_t step, size_t window) noexcept nogil:
    """Whether a window, not the last, holds what the one before did. Its tokens are then the same too."""
    return at + window < job.count and not memcmp(job.symbols + at, job.symbols + at - step, window * sizeof(uint32_t))


cdef inline uint64_t candidate(uint32_t rank, size_t position) noexcept nogil:
    return <uint64_t>rank << 32 | position


cdef inline void update(uint64_t* tree, size_t leaves, uint64_t value) noexcept nogil:
    """Sets a leaf of a tournament tree, whose root is the least of them."""
    cdef size_t node = leaves + <uint32_t>value
    tree[node] = value
    while node > 1:
        value = min(value, tree[node ^ 1])
        node >>= 1
        tree[node] = value

# Merges a word that is too long for a word, or whose merges are hidden or dropped at random.
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp

from ...base.memory cimport Buffer, reserve
from ...base.native cimport prefetch
from ...chain.stage cimport Sampling, next_random
from ...tables.ids cimport ABSENT
from ...tables.pairs cimport pair_value
from .short_words cimport Ranks, joined_id

ctypedef struct MergeJob:
    const uint32_t* symbols
    size_t count
    uint32_t* ids           # Out: the tokens. Room for `count`; must not overlap `symbols`.
    uint32_t* firsts        # Out, likewise: each token's first symbol.
    Buffer* scratch
    const uint8_t* hidden   # Flags the ids that must not be made, or is NULL.
    Sampling* sampling      # NULL unless merges are dropped at random.

ctypedef struct Link:
    uint32_t id, previous, next


cdef inline Py_ssize_t merge_in_windows(const Ranks* ranks, MergeJob* job, size_t window) except -1 nogil:
    """Merges a long word in linear time. Returns 0 if the window proves too small.

    Tokens are a word's split if every two neighbours, merged alone, stay as they are. Neighbours
    from one window do. So each window starts at a token of the one before, and must make it again.
    """
    cdef MergeJob part = job[0]
    cdef size_t made, index, step = 0, kept = 0, done = 0, at = 0
    cdef uint32_t overlap = ABSENT
    while True:
        while overlap != ABSENT and repeats(job, at, step, window) and job.ids[done - kept] == overlap:
            for index in range(done + 1, done + kept + 1):
                job.ids[index], job.firsts[index] = job.ids[index - kept], job.firsts[index - kept] + step
            done, at = done + kept, at + step
        part.symbols, part.count = job.symbols + at, min(window, job.count - at)
        part.ids, part.firsts = job.ids + done, job.firsts + done
        made = merge_by_tree(ranks, &part)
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


cdef inline Py_ssize_t merge_by_tree(const Ranks* ranks, MergeJob* job) except -1 nogil:
    cdef size_t at, right, after, before, made = 0, dropped = 0, count = job.count
    cdef uint64_t* tree = <uint64_t*>reserve(job.scratch, count * (3 * sizeof(uint64_t) + sizeof(Link)))
    cdef uint64_t* set_aside = tree + 2 * count
    cdef Link* links = <Link*>(set_aside + count)
    cdef uint64_t best
    cdef uint32_t rank_before, rank_after
    for at in range(count):
        links[at] = Link(job.symbols[at], at - 1, at + 1)
        tree[count + at] = candidate(
            allowed_rank(ranks, job.hidden, job.symbols[at], job.symbols[at + 1]) if at + 1 < count else ABSENT, at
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
        links[at].id = joined_id(ranks, best >> 32, links[at].id, links[right].id)
        after = links[at].next = links[right].next
        before, rank_before, rank_after = at, ABSENT, ABSENT
        if after < count:
            links[after].previous = at
            rank_after = allowed_rank(ranks, job.hidden, links[at].id, links[after].id)
        if at:
            before = links[at].previous
            rank_before = allowed_rank(ranks, job.hidden, links[before].id, links[at].id)
        update(tree, count, candidate(ABSENT, right))
        update(tree, count, candidate(rank_before, before))
        update(tree, count, candidate(rank_after, at))
    at = 0
    while at < count:
        job.ids[made], job.firsts[made] = links[at].id, at
        made, at = made + 1, links[at].next
    return made


cdef inline uint32_t allowed_rank(
    const Ranks* ranks, const uint8_t* hidden, uint32_t left, uint32_t right
) noexcept nogil:
    cdef uint32_t rank = pair_value(&ranks.pairs, left, right)
    if not ranks.in_order:
        prefetch(ranks.id_of_rank + (rank if rank != ABSENT else 0))
    if hidden != NULL and rank != ABSENT and hidden[joined_id(ranks, rank, left, right)]:
        return ABSENT
    return rank


cdef inline bint repeats(const MergeJob* job, size_t at, size_t step, size_t window) noexcept nogil:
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

# Merges one word at a time. This is for a word that is too long for short_words.pxd, and for any word in which some
# tokens are hidden or merges are dropped at random.
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp

from ...base.memory cimport Buffer, reserve
from ...base.native cimport prefetch
from ...chain.stage cimport Sampling, check_stopped, next_random
from ...tables.ids cimport ABSENT
from ...tables.pairs cimport pair_value
from .short_words cimport Ranks, joined_id

ctypedef struct MergeJob:
    const uint32_t* symbols
    size_t count
    uint32_t* ids           # Receives the tokens. It needs room for `count`, and must not overlap `symbols`.
    uint32_t* firsts        # Receives the index of each token's first symbol. It needs the same room.
    Buffer* scratch
    const uint8_t* hidden   # Flags the ids that must not be made, or is NULL.
    Sampling* sampling      # NULL unless merges are dropped at random.
    const uint8_t* stopped  # For check_stopped.

ctypedef struct Link:
    uint32_t id, previous, next


cdef inline Py_ssize_t merge_in_windows(const Ranks* ranks, MergeJob* job, size_t window) except -1 nogil:
    """Merges a long word in linear time. Returns the number of tokens, or 0 if the window proves too small.

    A list of tokens is the right split of a word if every two neighbours, when their text is merged alone, come out as
    those same two tokens. That holds for neighbours from the same window. So the windows overlap by one token:

        window 1    [ A  B  C  D  e ]            A to C are kept. The last tokens may depend on what follows.
        window 2             [ D  E  F  g ]      This starts where D did, and must produce D again.

    C and D are then neighbours in one window, and D and E in the other. If D does not come out again, the caller must
    retry with a larger window.
    """
    cdef MergeJob part = job[0]
    cdef size_t made, index, step = 0, kept = 0, done = 0, at = 0
    cdef uint32_t overlap = ABSENT
    while True:
        # In repetitive text, a window that equals the last one has the same tokens, so they are copied.
        while overlap != ABSENT and repeats(job, at, step, window) and job.ids[done - kept] == overlap:
            check_stopped(job.stopped)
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
        # The next window starts at the last token that begins in the first seven eighths of this one.
        kept = made - 1
        while part.firsts[kept] > at + window - window // 8:
            kept -= 1
        if kept == 0:
            return 0
        # With dropout the next window would seldom produce the same token, and it does not have to.
        overlap = part.ids[kept] if job.sampling == NULL else <uint32_t>ABSENT
        done, step, at = done + kept, part.firsts[kept] - at, part.firsts[kept]


cdef inline Py_ssize_t merge_by_tree(const Ranks* ranks, MergeJob* job) except -1 nogil:
    """Merges in O(n log n) time, and returns the number of tokens.

    The symbols are a linked list, and a tournament tree (see `update`) finds the best pair. A pair that dropout skips
    is set aside until the next merge has been chosen. The scratch memory holds:

        [ tree: 2 * count candidates | set_aside: count candidates | links: count Links ]
    """
    cdef size_t at, right, after, before, made = 0, dropped = 0, count = job.count
    cdef uint64_t* tree = <uint64_t*>reserve(job.scratch, count * (3 * sizeof(uint64_t) + sizeof(Link)))
    cdef uint64_t* set_aside = tree + 2 * count
    cdef Link* links = <Link*>(set_aside + count)
    cdef uint64_t best
    cdef uint32_t rank_before, rank_after
    for at in range(count):
        check_stopped(job.stopped)
        links[at] = Link(job.symbols[at], at - 1, at + 1)
        tree[count + at] = candidate(
            allowed_rank(ranks, job.hidden, job.symbols[at], job.symbols[at + 1]) if at + 1 < count else ABSENT, at
        )
    for at in range(count - 1, 0, -1):
        tree[at] = min(tree[2 * at], tree[2 * at + 1])
    while rank_in(tree[1]) != ABSENT:
        check_stopped(job.stopped)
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
        links[at].id = joined_id(ranks, rank_in(best), links[at].id, links[right].id)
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
    """The pair's rank, or ABSENT if it does not merge or would make a hidden token."""
    cdef uint32_t rank = pair_value(&ranks.pairs, left, right)
    if not ranks.in_order:
        prefetch(ranks.id_of_rank + (rank if rank != ABSENT else 0))
    if hidden != NULL and rank != ABSENT and hidden[joined_id(ranks, rank, left, right)]:
        return ABSENT
    return rank


cdef inline bint repeats(const MergeJob* job, size_t at, size_t step, size_t window) noexcept nogil:
    """Whether the window at `at` has the same symbols as the one `step` before it, and is not the word's last."""
    return at + window < job.count and not memcmp(job.symbols + at, job.symbols + at - step, window * sizeof(uint32_t))


cdef inline uint64_t candidate(uint32_t rank, size_t position) noexcept nogil:
    """Packs a possible merge so that the least candidate has the best rank, and is the leftmost that has it.

         63        32 31         0
        [    rank    |  position  ]
    """
    return <uint64_t>rank << 32 | position


cdef inline uint64_t rank_in(uint64_t packed) noexcept nogil:
    return packed >> 32


cdef inline void update(uint64_t* tree, size_t leaves, uint64_t value) noexcept nogil:
    """Stores a candidate in the leaf for its position, and updates the nodes above it.

    Node n holds the lesser of nodes 2n and 2n + 1, so node 1 holds the least of all, and a node's sibling is n ^ 1.
    With 4 leaves, position 2 is node 6. It is compared with node 7 to set node 3, and that with node 2 to set node 1.
    """
    cdef size_t node = leaves + <uint32_t>value
    tree[node] = value
    while node > 1:
        value = min(value, tree[node ^ 1])
        node >>= 1
        tree[node] = value

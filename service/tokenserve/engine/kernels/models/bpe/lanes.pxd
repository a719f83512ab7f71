# Merges short words side by side. One word's merges each wait for a table lookup that misses the CPU's
# caches; a round makes one merge in every word, so that the waits overlap and few branches are guessed.
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from ...base.native cimport least_of_sixteen, prefetch
from ...tables.ids cimport ABSENT
from ...tables.pairs cimport Pairs, pair_bucket, pair_key, pair_value, value_from

cdef enum:
    LANES = 64
    LANE_SYMBOLS = 240  # The most in one word: a position is a byte.
    ALL_SYMBOLS = 2048
    STRIDE = 16         # Candidates are compared this many at a time.
    POSITION_BITS = 8
    POSITION_MASK = 0xFF
    NO_PAIR = ABSENT << POSITION_BITS
    DENSE = 272         # Pairs of lower ids, which bytes usually have, are also in a square table.

ctypedef struct Ranks:  # A view of a Merges.
    Pairs pairs, tied
    const uint32_t* dense       # Each is a rank XOR ABSENT, so that zero is none.
    const uint32_t* id_of_rank  # ABSENT where several tokens share the rank; `tied` then has the id.
    bint in_order               # Whether every id is its rank plus `first_id`, which spares reading that table.
    uint32_t first_id

ctypedef struct Lane:
    uint32_t first, count  # Where its symbols are in the arrays of Lanes.
    uint32_t best

ctypedef struct Lookup:  # A candidate whose slot is on its way from memory.
    uint64_t key
    uint32_t bucket
    uint32_t target  # An index into `candidates`, above the position in the word.

ctypedef struct Lanes:
    size_t count, used
    Lane[LANES] lanes
    uint32_t[ALL_SYMBOLS] ids
    uint32_t[ALL_SYMBOLS] candidates  # A rank above a position, so the least is the leftmost of the best.
    uint8_t[ALL_SYMBOLS] previous, following
    Lookup[ALL_SYMBOLS] lookups


cdef inline uint32_t joined_id(const Ranks* ranks, uint32_t rank, uint32_t left, uint32_t right) noexcept nogil:
    if ranks.in_order:
        return rank + ranks.first_id
    cdef uint32_t id = ranks.id_of_rank[rank]
    return id if id != ABSENT else pair_value(&ranks.tied, left, right)


cdef inline void clear_lanes(Lanes* lanes) noexcept nogil:
    lanes.count = lanes.used = 0


cdef inline bint has_free_lane(const Lanes* lanes) noexcept nogil:
    return lanes.count < LANES and lanes.used + LANE_SYMBOLS + STRIDE <= ALL_SYMBOLS


cdef inline uint32_t* free_lane(Lanes* lanes) noexcept nogil:
    """Where to write the next word's symbols, before fill_lane."""
    return lanes.ids + lanes.used


cdef inline void fill_lane(Lanes* lanes, size_t count) noexcept nogil:
    lanes.lanes[lanes.count] = Lane(lanes.used, count, 0)
    lanes.count += 1
    lanes.used += (count + STRIDE) & -STRIDE


cdef inline size_t read_lane(const Lanes* lanes, size_t index, uint32_t* ids, uint32_t* firsts) noexcept nogil:
    """Writes a merged word's tokens, and each one's first symbol unless `firsts` is NULL. Returns how many."""
    cdef Lane lane = lanes.lanes[index]
    cdef size_t at = 0, made = 0
    while at < lane.count:
        ids[made] = lanes.ids[lane.first + at]
        if firsts != NULL:
            firsts[made] = at
        made, at = made + 1, lanes.following[lane.first + at]
    return made


cdef inline void merge_lanes(Lanes* lanes, Ranks ranks) noexcept nogil:
    cdef Lane[LANES] active
    cdef Lookup* end = lanes.lookups
    cdef size_t index, count = lanes.count
    for index in range(count):
        active[index] = lanes.lanes[index]
        end = start_lane(lanes, &ranks, active[index], end)
    while count:
        answer_lookups(lanes, &ranks, end)
        count = keep_unfinished(lanes, &ranks, active, count)
        end = lanes.lookups
        for index in range(count):
            end = merge_best(lanes, &ranks, active[index], end)


cdef inline Lookup* start_lane(Lanes* lanes, const Ranks* ranks, Lane lane, Lookup* end) noexcept nogil:
    cdef const uint32_t* ids = lanes.ids + lane.first
    cdef uint32_t* candidates = lanes.candidates + lane.first
    cdef size_t offset, at = 0
    while at <= lane.count:
        for offset in range(STRIDE):
            candidates[at + offset] = NO_PAIR
        count_up(lanes.previous + lane.first + at, at - 1)
        count_up(lanes.following + lane.first + at, at + 1)
        at += STRIDE
    for at in range(1, lane.count):
        if max(ids[at - 1], ids[at]) < DENSE:
            candidates[at - 1] = (ranks.dense[ids[at - 1] * DENSE + ids[at]] ^ ABSENT) << POSITION_BITS | at - 1
        else:
            end = ask(ranks, end, pair_key(ids[at - 1], ids[at]), lane.first, at - 1, True)
    return end


cdef inline void count_up(uint8_t* positions, uint8_t first) noexcept nogil:
    cdef uint8_t offset
    cdef const uint8_t* offsets = b"\x00\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0e\x0f"
    for offset in range(STRIDE):
        positions[offset] = first + offsets[offset]


cdef inline Lookup* ask(
    const Ranks* ranks, Lookup* end, uint64_t key, size_t first, size_t at, size_t wanted
) noexcept nogil:
    cdef uint32_t bucket = pair_bucket(&ranks.pairs, key) & -wanted
    prefetch(ranks.pairs.slots + bucket)
    end[0] = Lookup(key, bucket, (first + at) << POSITION_BITS | at)
    return end + wanted


cdef inline void answer_lookups(Lanes* lanes, const Ranks* ranks, const Lookup* end) noexcept nogil:
    cdef const Lookup* lookup = lanes.lookups
    while lookup < end:
        lanes.candidates[lookup.target >> POSITION_BITS] = (
            value_from(&ranks.pairs, lookup.key, lookup.bucket) << POSITION_BITS | lookup.target & POSITION_MASK
        )
        lookup += 1


cdef inline size_t keep_unfinished(const Lanes* lanes, const Ranks* ranks, Lane* active, size_t count) noexcept nogil:
    """Finds each word's best candidate, and drops the words that have none."""
    cdef size_t index, at, going, kept = 0
    cdef uint32_t best
    cdef const uint32_t* candidates
    cdef Lane lane
    for index in range(count):
        lane = active[index]
        candidates = lanes.candidates + lane.first
        best, at = least_of_sixteen(candidates), STRIDE
        while at + 1 < lane.count:
            best, at = min(best, least_of_sixteen(candidates + at)), at + STRIDE
        going = best < NO_PAIR
        if not ranks.in_order:
            prefetch(ranks.id_of_rank + (best >> POSITION_BITS & -going))
        active[kept] = Lane(lane.first, lane.count, best)
        kept += going
    return kept


cdef inline Lookup* merge_best(Lanes* lanes, const Ranks* ranks, Lane lane, Lookup* end) noexcept nogil:
    cdef uint32_t* ids = lanes.ids + lane.first
    cdef uint8_t* previous = lanes.previous + lane.first
    cdef uint8_t* following = lanes.following + lane.first
    cdef size_t at = lane.best & POSITION_MASK, right = following[at], after = following[right]
    cdef size_t has_before = at > 0, before = previous[at] & -has_before
    cdef uint32_t id = joined_id(ranks, lane.best >> POSITION_BITS, ids[at], ids[right])
    ids[at], following[at], previous[after] = id, after, at
    lanes.candidates[lane.first + at] = lanes.candidates[lane.first + right] = NO_PAIR
    end = ask(ranks, end, pair_key(id, ids[after]), lane.first, at, after < lane.count)
    return ask(ranks, end, pair_key(ids[before], id), lane.first, before, has_before)

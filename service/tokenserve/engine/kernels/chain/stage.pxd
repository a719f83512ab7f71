# A pipeline is a chain of stages. Each takes a batch of pieces of a text and hands the next stage
# smaller or rewritten pieces; the last appends tokens to the run.
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from ..base.memory cimport Buffer
from ..base.utf8 cimport char_size, char_start

cdef enum:
    BATCH = 512       # Pieces handed on at once: enough to hide cache misses, few enough to stay in L1.
    BATCH_ROOM = 592  # A stage may overshoot BATCH by a block of 64 bytes.
    MAX_STAGES = 64

ctypedef struct Span:
    uint32_t start, end

ctypedef struct Text:
    const uint8_t* data  # Valid UTF-8, followed by PADDING readable bytes.
    const Span* origin   # For each byte, where it came from. NULL in the input itself, or when not tracking.

ctypedef struct Workspace:  # One stage's memory for one run.
    Buffer text, origin, scratch
    size_t written

ctypedef struct Sampling:
    bint on
    double dropout, alpha
    uint32_t nbest
    uint64_t state

ctypedef struct Run:  # Everything that one call changes. Stages themselves are read-only.
    bint parse_special, counting, tracking, trimming
    Sampling sampling
    size_t max_tokens, max_bytes
    size_t count, room  # Tokens in the arrays below, and how many they hold.
    size_t counted      # Tokens no longer in the arrays, when counting.
    uint32_t* ids
    Span* spans         # When tracking.
    Span* margins       # When trimming: each token's leading and trailing spaces.
    Buffer id_buffer, span_buffer, margin_buffer
    Buffer split_ids    # What WordEncoder.split_together made of the current batch.
    void* cache         # The model's WordCache, kept alive by the encoder.
    void* budget        # The Budget to blame for a limit, or NULL.
    void* words         # A list that takes the model's words in place of tokens, or NULL.
    Workspace[MAX_STAGES] workspaces

ctypedef struct Outbox:
    size_t count
    Span[BATCH_ROOM] pieces


cdef class Budget:
    cdef readonly size_t max_tokens, max_bytes
    cdef size_t tokens_left, bytes_left


cdef class Stage:
    cdef Stage next
    cdef size_t slot  # Which of a run's workspaces is this stage's.
    cdef int take(self, Run* run, const Text* text, const Span* pieces, size_t count) except -1 nogil


cdef int grow_tokens(Run* run, size_t more) except -1 nogil
cdef int too_many_tokens(Run* run) except -1 nogil
cdef int too_much_text(Run* run) except -1 nogil
cdef Span margins_of(const uint8_t* token, size_t size) noexcept nogil


cdef inline int reserve_tokens(Run* run, size_t more) except -1 nogil:
    return grow_tokens(run, more) if run.count + more > run.room else 0


cdef inline int account_for_tokens(Run* run) except -1 nogil:
    """Called between words: holds the run to its limit, and lets a count forget its ids."""
    if run.counting:
        run.counted += run.count
        run.count = 0
    return too_many_tokens(run) if run.count > run.max_tokens else 0


cdef inline Span origin_of(const Text* text, size_t at) noexcept nogil:
    if text.origin != NULL:
        return text.origin[at]
    at = char_start(text.data, at)
    return Span(at, at + char_size(text.data[at]))


cdef inline Span origin_of_range(const Text* text, size_t start, size_t end) noexcept nogil:
    return Span(origin_of(text, start).start, origin_of(text, end - 1).end)


cdef inline int flush(Stage stage, Run* run, const Text* text, Outbox* out) except -1 nogil:
    if out.count:
        stage.next.take(run, text, out.pieces, out.count)
        out.count = 0
    return 0


cdef inline int send(Stage stage, Run* run, const Text* text, Outbox* out, size_t start, size_t end) except -1 nogil:
    """Queues a piece for the next stage, which never sees an empty one."""
    out.pieces[out.count] = Span(start, end)
    out.count += end > start
    return flush(stage, run, text, out) if out.count >= BATCH else 0


cdef inline double next_random(Sampling* sampling) noexcept nogil:
    """SplitMix64, in [0, 1): the same on every platform, so that a seed repeats a sample."""
    sampling.state += 0x9E3779B97F4A7C15ULL
    cdef uint64_t mixed = (sampling.state ^ sampling.state >> 30) * 0xBF58476D1CE4E5B9ULL
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EBULL
    return ((mixed ^ mixed >> 31) >> 11) / 9007199254740992.0

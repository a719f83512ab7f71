# A pipeline runs as a chain of stages. A stage's `take` receives a batch of pieces of a text, and calls the next
# stage's `take` with smaller or rewritten pieces. The last stage appends tokens to the Run, which holds the state of
# one call.
#
#     "Hi there<eos>" -> added tokens -> "Hi there" -> lowercase -> "hi there" -> split -> "hi", " there" -> ids
#                            `-> appends the id of <eos>, once the text before it has gone through
#
# A run that is "tracking" also records which bytes of the input each token came from. One that is "trimming" also
# counts the spaces at each token's ends, so that they can be taken off its offsets. One that is "numbering" also
# records each token's word: an added token is a word, and so is each piece that the pipeline's splitters leave.
#
# A run stops soon after its caller leaves. The last stage calls check_stopped for each batch, and so does any loop that
# could spend long on one piece, since a single word can be the whole text.
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from tokenserve.base.budget cimport Budget

from ..base.memory cimport Buffer
from ..base.native cimport load_relaxed8, usually
from ..base.utf8 cimport char_size, char_start

cdef enum:
    BATCH = 1024       # The new words of a batch wait for memory together. This many is about 4 KB of text.
    BATCH_ROOM = 1104  # A splitter checks for a full batch only once in 64 bytes, so arrays of pieces need spare room.
    MAX_STAGES = 64
    STRIDE = 1 << 16  # The tightest loops call check_stopped only once in this many bytes.

ctypedef struct Span:
    uint32_t start, end

ctypedef struct Text:
    const uint8_t* data  # Valid UTF-8, followed by PADDING readable bytes.
    const Span* origin   # Each byte's span in the input. It is NULL for the input itself, and when not tracking.

ctypedef struct Workspace:  # One stage's memory for one run.
    Buffer text, origin, scratch
    size_t written  # How many bytes of text the stage has produced in this run, to check against max_bytes.

ctypedef struct Sampling:
    bint on
    double dropout, alpha
    uint32_t nbest
    uint64_t state

ctypedef struct Run:  # Everything that one call changes. Stages themselves are read-only.
    bint parse_special, counting, tracking, trimming, numbering
    const uint8_t* allowed  # Unless it is NULL, these special tokens are parsed without parse_special. See AddedTokens.
    Sampling sampling
    size_t max_tokens, max_bytes
    size_t count, room  # How many tokens are in the three arrays below, and how many would fit.
    size_t counted      # When only counting: how many tokens have been dropped from the arrays.
    uint32_t* ids
    Span* spans         # When tracking.
    Span* margins       # When trimming: each token's leading and trailing spaces.
    uint32_t* word_ids  # When numbering.
    uint32_t word       # The number of the word that the next token belongs to.
    bint inside_word    # Whether the pieces that reach the model are only parts of that word.
    Buffer id_buffer, span_buffer, margin_buffer, word_buffer
    Buffer split_ids    # The ids that WordEncoder.split_together made for the current batch.
    void* cache         # The WordCache to use, or NULL. The run's RunMemory keeps it alive.
    void* budget        # The Budget, or NULL. It is never NULL if a stage searches with the regex library.
    void* words         # If not NULL, a Python list to which the last stage appends its words without encoding them.
    void* pending      # In a batch, the words that are waiting for the model; otherwise NULL. See encoder.pxd.
    const uint8_t* stopped  # Another thread sets this byte when the caller has left. The pointer is never NULL.
    Workspace[MAX_STAGES] workspaces

ctypedef struct OutQueue:  # The pieces that a stage has cut and not yet handed on.
    size_t count
    Span[BATCH_ROOM] pieces


cdef class Stage:
    cdef Stage next
    cdef size_t slot  # Which of a run's workspaces is this stage's.
    cdef bint uses_regex
    cdef int take(self, Run* run, const Text* text, const Span* pieces, size_t count) except -1 nogil

    # Turns the pending words into tokens. A stage must call this before it appends a token of its own in a batch.
    cdef int encode_pending(self, Run* run) except -1 nogil


cdef int grow_tokens(Run* run, size_t more) except -1 nogil
cdef int too_many_tokens(Run* run) except -1 nogil
cdef int too_much_text(Run* run) except -1 nogil
cdef int caller_left() except -1 nogil
cdef const uint8_t* stop_flag_of(Budget budget) noexcept
cdef Span margins_of(const uint8_t* token, size_t size) noexcept nogil


cdef inline int check_stopped(const uint8_t* stopped) except -1 nogil:
    return 0 if usually(not load_relaxed8(stopped)) else caller_left()


cdef inline int reserve_tokens(Run* run, size_t more) except -1 nogil:
    return grow_tokens(run, more) if run.count + more > run.room else 0


cdef inline int account_for_tokens(Run* run) except -1 nogil:
    """Call this between words. It raises if the run must stop, and drops the ids of a run that only counts."""
    check_stopped(run.stopped)
    if run.counting:
        run.counted += run.count
        run.count = 0
    return too_many_tokens(run) if run.count > run.max_tokens else 0


cdef inline Span origin_of(const Text* text, size_t at) noexcept nogil:
    """The span of the input that this byte came from. In the input itself, that is the byte's whole character."""
    if text.origin != NULL:
        return text.origin[at]
    at = char_start(text.data, at)
    return Span(at, at + char_size(text.data[at]))


cdef inline Span origin_of_range(const Text* text, size_t start, size_t end) noexcept nogil:
    return Span(origin_of(text, start).start, origin_of(text, end - 1).end)


cdef inline int flush(Stage stage, Run* run, const Text* text, OutQueue* out) except -1 nogil:
    if out.count:
        stage.next.take(run, text, out.pieces, out.count)
        out.count = 0
    return 0


cdef inline int send(Stage stage, Run* run, const Text* text, OutQueue* out, size_t start, size_t end) except -1 nogil:
    """Queues a piece for the next stage, unless it is empty, and hands the batch on when it is full."""
    out.pieces[out.count] = Span(start, end)
    out.count += end > start
    return flush(stage, run, text, out) if out.count >= BATCH else 0


cdef inline double next_random(Sampling* sampling) noexcept nogil:
    """A number in [0, 1) from the SplitMix64 generator, so that a seed gives the same sample on every platform."""
    sampling.state += 0x9E3779B97F4A7C15ULL
    cdef uint64_t mixed = (sampling.state ^ sampling.state >> 30) * 0xBF58476D1CE4E5B9ULL
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EBULL
    cdef uint64_t top_53_bits = (mixed ^ mixed >> 31) >> 11  # A double holds exactly that many.
    return top_53_bits / 9007199254740992.0  # 2 ** 53

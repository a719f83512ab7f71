"""The way into a chain of stages from Python."""

cimport cython
from libc.stdint cimport SIZE_MAX
from libc.string cimport memcpy

from tokenserve.base.budget cimport MAX_TEXT_BYTES
from tokenserve.base.string_views cimport view_of

from .base.ints cimport list_of
from .base.memory cimport BULK, release, uint32_array
from .base.transcoding cimport to_utf8
from .chain.stage cimport (
    BATCH, MAX_STAGES, Sampling, Text, account_for_tokens, check_stopped, stop_flag_of, too_much_text,
)
from .models.wordcache cimport WordCache

from tokenserve.engine.special_tokens import chosen_special_tokens
from tokenserve.errors import InvalidVocabulary

cdef enum:
    KEPT_BYTES = 2 << 20  # Larger buffers are freed after the call that needed them.
    KEPT_RUNS = 8


@cython.final
cdef class RunMemory:
    """A Run with its buffers, reused from call to call."""

    def __dealloc__(self):
        self.release_over(0, MAX_STAGES)

    cdef void release_over(self, size_t size, size_t stages) noexcept:
        cdef size_t slot
        release_if_over(&self.input, size)
        release_if_over(&self.run.id_buffer, size)
        release_if_over(&self.run.span_buffer, size)
        release_if_over(&self.run.margin_buffer, size)
        release_if_over(&self.run.word_buffer, size)
        release_if_over(&self.run.split_ids, size)
        for slot in range(stages):
            release_if_over(&self.run.workspaces[slot].text, size)
            release_if_over(&self.run.workspaces[slot].origin, size)
            release_if_over(&self.run.workspaces[slot].scratch, size)


cdef inline void release_if_over(Buffer* buffer, size_t size) noexcept:
    if buffer.capacity <= size:
        return
    # To get the GIL back can take milliseconds, so it is given up only for a buffer that takes as long to free.
    if buffer.capacity < 16 * BULK:
        release(buffer)
    else:
        with nogil:
            release(buffer)


cdef list idle_runs = []  # Guarded by the GIL.


@cython.final
cdef class Encoder:
    """Runs text through a chain of stages. Threads may share an Encoder.

    It links the stages to each other, so no stage may be given to a second Encoder. `always_tracks` is for a chain in
    which some stage needs to know where its text came from, even when the caller wants no offsets.
    `special_places` numbers the special tokens' spellings from 0, as it does for the AddedTokens stages.
    """

    def __init__(self, list stages not None, WordEncoder model not None, bint always_tracks=False, special_places=()):
        cdef Stage stage
        self.stages = len(stages) + 1
        if self.stages > MAX_STAGES:
            raise InvalidVocabulary(f"the pipeline has over {MAX_STAGES} steps")
        self.first, self.model = WordBuffer(model), model
        self.always_tracks, self.special_places = always_tracks, dict(special_places)
        for slot, stage in enumerate(reversed(stages), 1):
            stage.next, stage.slot, self.first = self.first, slot, stage
            self.uses_regex |= stage.uses_regex

    def encode(self, str text not None, parse_special=False, Budget budget=None, sampling=None):
        """The text's ids, as an array of uint32. With `parse_special`, a special token's text becomes its id."""
        cdef RunMemory memory = self.start(parse_special, budget, sampling)
        try:
            self.process(memory, text, budget)
            return uint32_array(memory.run.ids, memory.run.count)
        finally:
            self.finish(memory)

    def encode_list(self, str text not None, parse_special=False, Budget budget=None):
        """What `encode` gives, as a list."""
        cdef RunMemory memory = self.start(parse_special, budget, None)
        try:
            self.process(memory, text, budget)
            return list_of(memory.run.ids, memory.run.count)
        finally:
            self.finish(memory)

    def count(self, str text not None, parse_special=False, Budget budget=None):
        """How many ids `encode` would give. It does not keep them, and does not take them from the budget."""
        cdef RunMemory memory = self.start(parse_special, budget, None)
        memory.run.counting = True
        try:
            self.process(memory, text, budget)
            return memory.run.counted
        finally:
            self.finish(memory)

    def track(self, str text not None, parse_special, Budget budget):
        """Returns two flat arrays: the ids, and each token's start and end in UTF-8 bytes."""
        cdef RunMemory memory = self.start(parse_special, budget, None)
        cdef Run* run = &memory.run
        run.tracking = True
        try:
            self.process(memory, text, budget)
            return uint32_array(run.ids, run.count), uint32_array(run.spans, 2 * run.count)
        finally:
            self.finish(memory)

    def words(self, str text not None, parse_special=False):
        """Runs every stage but the last. Lists each word as (bytes, None), and each added token as (bytes, id)."""
        cdef RunMemory memory = self.start(parse_special, None, None)
        cdef list words = []
        memory.run.words = <void*>words
        try:
            self.process(memory, text, None)
            return words
        finally:
            self.finish(memory)

    cdef RunMemory start(self, object parse_special, Budget budget, object sampling):
        cdef RunMemory memory = idle_runs.pop() if idle_runs else RunMemory()
        cdef Run* run = &memory.run
        cdef WordCache cache = None if sampling is not None else self.model.cache
        run.parse_special, run.allowed, run.tracking = parse_special is True, NULL, self.always_tracks
        if parse_special is not False and parse_special is not True:
            self.allow(memory, parse_special)
        run.counting = run.trimming = run.numbering = run.sampling.on = False
        run.count = run.room = run.counted = 0
        run.words = run.pending = run.budget = NULL
        run.max_tokens, run.max_bytes = SIZE_MAX, MAX_TEXT_BYTES
        run.stopped = stop_flag_of(budget)
        if budget is not None:
            run.budget, run.max_tokens, run.max_bytes = <void*>budget, budget.tokens_left, budget.bytes_left
        if sampling is not None:
            run.sampling = Sampling(
                True, sampling.dropout or 0, sampling.alpha or 0, sampling.nbest or 0, sampling.seed
            )
        if cache is not None and cache.is_full():
            cache = self.model.cache = cache.renewed()
        # This reference keeps the cache alive until `finish`, even if another thread renews it meanwhile.
        memory.cache = cache
        run.cache = NULL if cache is None else <void*>cache
        if self.uses_regex and budget is None:
            memory.budget = Budget()
            run.budget = <void*>memory.budget
        return memory

    cdef int allow(self, RunMemory memory, object parse_special) except -1:
        """Has the run parse the special tokens that a collection spells. Other spellings mean nothing."""
        spellings = parse_special if type(parse_special) is frozenset else chosen_special_tokens(parse_special)
        if type(spellings) is bool:
            memory.run.parse_special = spellings
            return 0
        cdef dict places = self.special_places
        cdef bytearray allowed = bytearray(len(places))
        cdef size_t count = 0
        for spelling in spellings if len(spellings) < len(places) else places:
            if spelling in places and spelling in spellings:
                allowed[places[spelling]] = 1
                count += 1
        if count == len(places):
            memory.run.parse_special = True
        elif count:
            memory.allowed, memory.run.allowed = allowed, allowed
        return 0

    cdef int process(self, RunMemory memory, str text, Budget budget) except -1:
        cdef String string = view_of(text)
        cdef Run* run = &memory.run
        cdef size_t size
        # Even a short text is slow to sample from its n best splits.
        if string.length < RELEASE_GIL_FROM and not (run.sampling.on and run.sampling.nbest):
            size = self.run_stages(run, &memory.input, &string)
        else:
            with nogil:
                size = self.run_stages(run, &memory.input, &string)
        return 0 if budget is None else budget.take(run.count, size)

    cdef Py_ssize_t run_stages(self, Run* run, Buffer* buffer, const String* string) except -1 nogil:
        check_stopped(run.stopped)
        if string.length > run.max_bytes:
            return too_much_text(run)
        cdef size_t slot, size = to_utf8(string, buffer)
        if size > run.max_bytes:
            return too_much_text(run)
        for slot in range(self.stages):
            run.workspaces[slot].written = 0
        cdef Text text = Text(<uint8_t*>buffer.data, NULL)
        cdef Span whole = Span(0, size)
        if size:
            self.first.take(run, &text, &whole, 1)
        for slot in range(self.stages):
            size = max(size, run.workspaces[slot].written)
        return size

    cdef int finish(self, RunMemory memory) except -1:
        memory.cache = memory.budget = None
        if memory.run.allowed != NULL:
            memory.allowed = None
        memory.release_over(KEPT_BYTES, self.stages)
        if len(idle_runs) < KEPT_RUNS:
            idle_runs.append(memory)
        return 0


cdef class WordBuffer(Stage):
    """The stage before the model, which in a batch collects the words of several short rows.

    The model hides its waits for memory by looking up hundreds of words at once, and a short row has only a few.
    """

    cdef WordEncoder model

    def __init__(self, WordEncoder model not None):
        self.next = self.model = model

    cdef int take(self, Run* run, const Text* text, const Span* pieces, size_t count) except -1 nogil:
        cdef PendingWords* pending = <PendingWords*>run.pending
        if pending == NULL or not count:
            return self.next.take(run, text, pieces, count)
        cdef size_t index, start = pieces[0].start, size = pieces[count - 1].end - start
        if count > BATCH // 2 or size > PENDING_BYTES:
            self.encode_pending(run)
            return self.next.take(run, text, pieces, count)
        if pending.count + count > BATCH or pending.size + size > PENDING_BYTES:
            self.encode_pending(run)
        cdef Span* words = pending.words + pending.count
        cdef uint32_t shift = pending.size - start  # It may wrap around, and the sums below then wrap back.
        memcpy(pending.data + pending.size, text.data + start, size)
        for index in range(count):
            words[index] = Span(pieces[index].start + shift, pieces[index].end + shift)
        pending.count, pending.size = pending.count + count, pending.size + size
        return 0

    cdef int encode_pending(self, Run* run) except -1 nogil:
        cdef PendingWords* pending = <PendingWords*>run.pending
        cdef Text text = Text(&pending.data[0], NULL)
        cdef uint32_t[BATCH_ROOM + 1] ids_before
        cdef size_t index, row
        ids_before[0] = run.count + run.counted
        if pending.count:
            self.model.take_cached(run, &text, pending.words, pending.count, ids_before + 1)
        for index in range(pending.count):
            ids_before[index + 1] += ids_before[index]
        for row in range(pending.encoded_rows, pending.rows):
            pending.offsets[row + 1] = ids_before[pending.offsets[row + 1]]
        pending.encoded_rows, pending.count, pending.size = pending.rows, 0, 0
        return account_for_tokens(run)

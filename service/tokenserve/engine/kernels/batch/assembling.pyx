"""Cuts each row's texts to a limit, and lays them out with the post-processor's tokens, all as tokenizers does.

With overflow, a text that is cut becomes several windows, and each becomes a row. The `stride` is how many tokens a
window repeats. For a text of 8 tokens, of which 4 may be kept, and a stride of 1:

    cut on the right    0123 3456 67
    cut on the left     4567 1234 01
"""

cimport cython
from cpython cimport array
from libc.stdint cimport INT32_MAX, SIZE_MAX, UINT32_MAX, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from tokenserve.base.budget cimport Budget

from ..base.memory cimport Buffer, release, reserve, uint32_array
from ..chain.stage cimport Span, check_stopped, stop_flag_of
from .encoding cimport Tokens

from tokenserve.engine.post_processor import TextSlot
from tokenserve.errors import InvalidField, TooManyTokens

cdef enum:
    TOKEN = 2  # A slot's `source` is this, or the index of a text.
    RELEASE_GIL_FROM = 1 << 14  # In tokens and rows.
    # A window is charged to the budget as at least this many tokens, since it costs about as much to hold and to send.
    TOKENS_PER_WINDOW = 32

cdef enum Strategy:
    LONGEST_FIRST
    ONLY_FIRST
    ONLY_SECOND

STRATEGIES = ("longest_first", "only_first", "only_second")

ctypedef struct Slot:
    uint32_t source, id, type_id
    uint32_t later_type_id  # That of a text's windows after its first.

ctypedef struct Side:  # The first texts of the rows, or the second. See Tokens.
    const uint32_t* ids
    const uint32_t* offsets
    const uint32_t* word_ids
    const Span* spans
    const Span* first_spans

ctypedef struct Cut:  # What becomes of one text. A slot with a token counts as a text of one token that is never cut.
    size_t size, kept, windows

ctypedef struct Totals:  # They are doubles because a pair's windows multiply, and could exceed any integer.
    double rows, tokens, first_tokens

ctypedef struct Output:  # An array that is not wanted is NULL.
    uint32_t* ids
    uint32_t* offsets
    uint32_t* type_ids
    uint32_t* word_ids
    uint32_t* sequence_ids
    uint32_t* samples
    Span* spans
    uint8_t* nulls
    uint8_t* truncated
    size_t rows, tokens  # How many have been written.


@cython.final
@cython.no_gc
cdef class Assembler:
    """It never changes, so threads may share it."""

    cdef Buffer memory
    cdef Slot* slots
    cdef size_t slot_count, text_count, room, stride
    cdef Strategy strategy
    cdef bint keeps_end, overflows, has_type_ids, has_sequence_ids

    def __init__(
        self,
        tuple layout not None,
        size_t text_count,
        room,
        truncation,
        bint keeps_end,
        stride,
        bint retypes_windows,
        bint has_type_ids,
        bint has_sequence_ids,
    ):
        """`room` is the most tokens that a row's texts may keep, or None. A `stride` that is not None asks for windows.

        With `retypes_windows`, a text's later windows have its index as their type id, whatever the layout says.
        """
        cdef size_t index
        if text_count not in (1, 2):
            raise ValueError("a row has one text or two")
        self.slots = <Slot*>reserve(&self.memory, len(layout) * sizeof(Slot))
        for index, slot in enumerate(layout):
            if type(slot) is not TextSlot:
                self.slots[index] = Slot(TOKEN, slot.id, slot.type_id, slot.type_id)
            elif slot.index < text_count:
                self.slots[index] = Slot(slot.index, 0, slot.type_id, slot.index if retypes_windows else slot.type_id)
            else:
                raise ValueError("a slot is for a text that the rows do not have")
        self.slot_count, self.text_count, self.strategy = len(layout), text_count, STRATEGIES.index(truncation)
        self.room = SIZE_MAX if room is None or room > SIZE_MAX else room
        self.overflows, self.stride = stride is not None, min(stride or 0, UINT32_MAX)
        self.keeps_end, self.has_type_ids, self.has_sequence_ids = keeps_end, has_type_ids, has_sequence_ids

    def __dealloc__(self):
        release(&self.memory)

    def assemble(self, list encoded not None, bytearray nulls not None, Budget budget):
        """Returns the fields of a Part. `encoded` has the Tokens of the rows' first texts, and then of their second.

        The later windows are taken from the budget before any is built. An InvalidField has the index of its `row`.
        """
        cdef Side[2] sides
        cdef size_t index, count = len(nulls)
        cdef const uint8_t* is_null = nulls
        cdef const uint8_t* stopped = stop_flag_of(budget)
        if len(encoded) != self.text_count:
            raise ValueError("the rows have another number of texts")
        cdef Tokens first = encoded[0]
        for index in range(self.text_count):
            sides[index] = side_of(encoded[index], first, count)
        cdef Totals totals = self.measure(sides, is_null, count)
        charge(totals, count, budget)

        cdef size_t rows = <size_t>totals.rows, tokens = <size_t>totals.tokens
        cdef array.array ids = uint32_array(NULL, tokens), offsets = uint32_array(NULL, rows + 1)
        cdef array.array type_ids = array_if(self.has_type_ids, tokens), samples = array_if(self.overflows, rows)
        cdef array.array spans = array_if(first.spans is not None, 2 * tokens)
        cdef array.array word_ids = array_if(first.word_ids is not None, tokens)
        cdef array.array sequence_ids = array_if(self.has_sequence_ids, tokens)
        cdef bytearray null_rows = bytearray(rows), truncated = bytearray(rows)
        cdef Output out = Output(
            data_of(ids), data_of(offsets), data_of(type_ids), data_of(word_ids), data_of(sequence_ids),
            data_of(samples), <Span*>data_of(spans), null_rows, truncated, 0, 0,
        )
        if rows + tokens < RELEASE_GIL_FROM:
            self.write(&out, sides, is_null, count, stopped)
        else:
            with nogil:
                self.write(&out, sides, is_null, count, stopped)
        return ids, offsets, null_rows, truncated, type_ids, spans, word_ids, sequence_ids, samples

    cdef Totals measure(self, const Side* sides, const uint8_t* is_null, size_t count) except *:
        cdef Totals totals = Totals(count, 0, 0)
        cdef Cut[3] cuts
        cdef const Cut* cut
        cdef size_t row, index, first_tokens
        cdef double rows, tokens
        for row in range(count):
            if is_null[row]:
                continue
            self.cut_row(sides, row, cuts)
            first_tokens, rows, tokens = 0, 1, 0
            for index in range(self.slot_count):
                # Each row so far is followed by each of this slot's windows.
                cut = &cuts[self.slots[index].source]
                first_tokens += cut.kept
                tokens = tokens * cut.windows + rows * self.tokens_in_windows(cut)
                rows *= cut.windows
            totals = Totals(totals.rows + rows - 1, totals.tokens + tokens, totals.first_tokens + first_tokens)
        return totals

    cdef inline size_t tokens_in_windows(self, const Cut* cut) noexcept nogil:
        if cut.windows == 1:
            return cut.kept
        return cut.size + (cut.windows - 1) * self.stride if cut.kept else cut.size

    cdef inline bint cut_row(self, const Side* sides, size_t row, Cut* cuts) except -1 nogil:
        """Writes a Cut for each source, and returns whether any token is cut off."""
        cdef size_t first = sides[0].offsets[row + 1] - sides[0].offsets[row]
        cdef size_t second = sides[1].offsets[row + 1] - sides[1].offsets[row] if self.text_count == 2 else 0
        cuts[0], cuts[1], cuts[TOKEN] = Cut(first, first, 1), Cut(second, second, 1), Cut(1, 1, 1)
        if first + second <= self.room:
            return False
        cdef size_t shorter = min(first, second, self.room // 2), longer = self.room - shorter
        cdef size_t target = self.strategy == ONLY_SECOND
        if self.strategy == LONGEST_FIRST or not self.room:
            self.keep(&cuts[0], longer if first > second else shorter, row)
            self.keep(&cuts[1], shorter if first > second else longer, row)
        elif target < self.text_count and cuts[1 - target].size < self.room:
            self.keep(&cuts[target], self.room - cuts[1 - target].size, row)
        else:
            with gil:
                raise in_row(cannot_truncate(self.strategy, self.text_count, cuts[1 - target].size, self.room), row)
        return True

    cdef int keep(self, Cut* cut, size_t most, size_t row) except -1 nogil:
        cut.kept = min(cut.size, most)
        if cut.kept == cut.size or not self.overflows:
            return 0
        if not most:
            cut.windows = 2  # An empty one, and then the whole text.
        elif self.stride < most:
            cut.windows = 2 + (cut.size - most - 1) // (most - self.stride)
        else:
            with gil:
                cause = f"stride must be less than the {most:,} tokens that a window of the text has room for"
                raise in_row(InvalidField(cause, remedy="lower it, or raise max_tokens", param="stride"), row)
        return 0

    cdef int write(
        self, Output* out, const Side* sides, const uint8_t* is_null, size_t count, const uint8_t* stopped
    ) except -1 nogil:
        cdef Cut[3] cuts
        cdef size_t row, index, rows, choice
        cdef bint truncated
        out.offsets[0] = 0
        for row in range(count):
            truncated, rows = not is_null[row] and self.cut_row(sides, row, cuts), 1
            for index in range(self.slot_count if truncated and self.overflows else 0):
                rows *= cuts[self.slots[index].source].windows
            for choice in range(rows):
                check_stopped(stopped)
                for index in range(0 if is_null[row] else self.slot_count):
                    self.write_slot(out, sides, cuts, row, index, self.window_of(cuts, index, choice, rows))
                out.nulls[out.rows], out.truncated[out.rows] = is_null[row], truncated
                if out.samples != NULL:
                    out.samples[out.rows] = row
                out.rows += 1
                out.offsets[out.rows] = out.tokens
        return 0

    cdef inline size_t window_of(self, const Cut* cuts, size_t slot, size_t choice, size_t rows) noexcept nogil:
        """Which of a slot's windows goes in the row at the index `choice`, among the `rows` that one input gives.

        tokenizers joins slots from the left. The first window of both sides comes first, then each later one on the
        left with all those on the right, and last the first on the left with each later one on the right:

            left     0  1 1 1  2 2 2  0 0
            right    0  0 1 2  0 1 2  1 2
        """
        cdef size_t windows, right, index = self.slot_count
        while choice:
            index -= 1
            windows = cuts[self.slots[index].source].windows
            rows //= windows
            if choice <= (rows - 1) * windows:
                choice, right = 1 + (choice - 1) // windows, (choice - 1) % windows
            else:
                choice, right = 0, choice - (rows - 1) * windows
            if index == slot:
                return right
        return 0

    cdef inline void write_slot(
        self, Output* out, const Side* sides, const Cut* cuts, size_t row, size_t index, size_t window
    ) noexcept nogil:
        cdef const Slot* slot = &self.slots[index]
        cdef const Cut* cut = &cuts[slot.source]
        cdef size_t skipped = window * (cut.kept - self.stride) if cut.kept else 0
        cdef size_t size = min(cut.kept, cut.size - skipped) if cut.kept or not window else cut.size
        if not size:
            return
        fill(out.type_ids, out.tokens, size, slot.later_type_id if window else slot.type_id)
        fill(out.sequence_ids, out.tokens, size, UINT32_MAX if slot.source == TOKEN else slot.source)
        if slot.source == TOKEN:
            write_token(out, slot.id)
        else:
            skipped = cut.size - skipped - size if self.keeps_end else skipped
            copy_tokens(out, &sides[slot.source], sides[slot.source].offsets[row] + skipped, size)
        out.tokens += size


cdef inline void write_token(Output* out, uint32_t id) noexcept nogil:
    out.ids[out.tokens] = id
    fill(out.word_ids, out.tokens, 1, UINT32_MAX)
    if out.spans != NULL:
        memset(out.spans + out.tokens, 0, sizeof(Span))


cdef inline void copy_tokens(Output* out, const Side* side, size_t start, size_t count) noexcept nogil:
    memcpy(out.ids + out.tokens, side.ids + start, count * sizeof(uint32_t))
    if out.word_ids != NULL:
        memcpy(out.word_ids + out.tokens, side.word_ids + start, count * sizeof(uint32_t))
    if out.spans != NULL:
        memcpy(out.spans + out.tokens, side.spans + start, count * sizeof(Span))
        if side.first_spans != NULL:
            out.spans[out.tokens] = side.first_spans[start]


cdef inline void fill(uint32_t* values, size_t start, size_t count, uint32_t value) noexcept nogil:
    cdef size_t index
    if values != NULL:
        for index in range(start, start + count):
            values[index] = value


cdef int charge(Totals totals, size_t inputs, Budget budget) except -1:
    cdef double later = max(totals.tokens - totals.first_tokens, TOKENS_PER_WINDOW * (totals.rows - inputs))
    cdef bint fits = totals.tokens <= INT32_MAX and totals.rows <= INT32_MAX
    try:
        if budget is not None and later:
            budget.take(<Py_ssize_t>later if later < 1e15 else <Py_ssize_t>1e15, 0)
        if not fits:
            raise TooManyTokens(limit=INT32_MAX)
    except TooManyTokens as error:
        raise (error.prefixed("with its overflow, ") if later else error) from None
    return 0


cdef Side side_of(Tokens tokens, Tokens first, size_t rows) except *:
    if tokens is None or len(tokens.offsets) != rows + 1:
        raise ValueError("the sides have different numbers of rows")
    if (tokens.spans is None) != (first.spans is None) or (tokens.word_ids is None) != (first.word_ids is None):
        raise ValueError("the sides have different arrays")
    return Side(
        data_of(tokens.ids), data_of(tokens.offsets), data_of(tokens.word_ids),
        <Span*>data_of(tokens.spans), <Span*>data_of(tokens.first_spans),
    )


cdef inline array.array array_if(bint is_wanted, size_t count):
    return uint32_array(NULL, count) if is_wanted else None


cdef inline uint32_t* data_of(array.array values) noexcept:
    return NULL if values is None else values.data.as_uints


cdef object cannot_truncate(Strategy strategy, size_t text_count, size_t other_size, size_t room):
    if strategy == ONLY_SECOND and text_count == 1:
        cause, remedy = "the text is over max_tokens, and only_second has no second text to cut", "use longest_first"
    else:
        other = "second" if strategy == ONLY_FIRST else "first"
        cause = f"the {other} text has {other_size:,} tokens and may not be cut, but both must fit in {room:,}"
        remedy = "raise max_tokens, or use longest_first"
    return InvalidField(cause, remedy=remedy, param="truncation")


cdef object in_row(object error, size_t row):
    error.row = row
    return error


def uint32_slice(const uint32_t[::1] values not None, size_t start, size_t end):
    """A row's own copy of its part of a flat array. It lets other threads run while it copies a long one."""
    if not start <= end <= values.shape[0]:
        raise IndexError(end)
    return uint32_array(&values[0] + start, end - start)

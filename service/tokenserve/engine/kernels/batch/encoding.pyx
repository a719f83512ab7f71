"""Encodes rows in one run, without the GIL.

The ids of all the rows stand end to end, and `offsets` says where each row starts, as in Arrow's lists:

    rows       "a b"  null  "c"
    ids        7 8 9
    offsets    0 2 2 3
"""

cimport cython
from libc.stdint cimport INT32_MAX, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from tokenserve.base.budget cimport Budget
from tokenserve.base.string_views cimport String

from ..base.memory cimport uint32_array
from ..chain.stage cimport Run, Span
from ..encoder cimport RELEASE_GIL_FROM, Encoder, PendingWords, RunMemory
from ..offsets cimport BYTE, CHAR, Unit, convert_spans, trim_spans
from .columns cimport Rows

from tokenserve.engine.kernels.offsets import UNITS
from tokenserve.errors import InvalidField, TooManyTokens

ctypedef struct SpanWork:  # What is left to do once the run has made spans in bytes.
    Span* spans
    Span* first_spans  # It may be NULL.
    const Span* margins
    Unit unit
    const uint8_t* trims  # For each pass that trims: whether it spares the first space.
    size_t trim_count
    const uint8_t* stopped


@cython.final
@cython.no_gc
cdef class Tokens:
    """The tokens of some texts, before any is cut off and before the post-processor adds its own."""

    def __init__(self, array.array ids not None, spans=None, first_spans=None, word_ids=None):
        """Those of one text, which were found in some other way."""
        self.ids, self.spans, self.first_spans, self.word_ids = ids, spans, first_spans, word_ids
        for values, width in ((ids, 1), (spans, 2), (first_spans, 2), (word_ids, 1)):
            if values is not None and (values.typecode != "I" or len(values) != width * len(ids)):
                raise ValueError("the arrays must be of uint32, and of the same tokens")
        self.offsets = uint32_array(NULL, 2)
        self.offsets.data.as_uints[0], self.offsets.data.as_uints[1] = 0, len(ids)


def encode_rows(
    Encoder encoder not None,
    Rows rows not None,
    parse_special,
    Budget budget,
    sampling,
    str unit,
    tuple trims not None,
    bint with_word_ids,
):
    """Returns Tokens, with spans unless `unit` is None. An InvalidField that it raises may have the index of its `row`.

    Row i is sampled with the seed plus i. A row that is split into words has spans that count from each word's start.
    """
    cdef Rows strings = strings_of(rows)
    cdef Tokens tokens = Tokens.__new__(Tokens)
    cdef RunMemory memory = encoder.start(parse_special, budget, sampling)
    cdef Run* run = &memory.run
    try:
        run.numbering, run.inside_word = with_word_ids and rows.words is None, False
        run.trimming = unit is not None and len(trims) > 0
        run.tracking |= run.numbering or unit is not None
        tokens.offsets = uint32_array(NULL, strings.count + 1)
        process(encoder, memory, rows, parse_special, budget, tokens.offsets.data.as_uints)
        tokens.ids = uint32_array(run.ids, run.count)
        if unit is not None:
            add_spans(tokens, run, strings, UNITS.index(unit), bytes(trims))
        if with_word_ids:
            tokens.word_ids = uint32_array(run.word_ids if run.numbering else NULL, run.count)
    finally:
        encoder.finish(memory)
    if rows.words is not None:
        join_words(tokens, rows)
    return tokens


def count_rows(
    Encoder encoder not None, Rows rows not None, parse_special, Budget budget, size_t copies, size_t added
):
    """Each row's count, times `copies` and plus `added`, or None for a null."""
    if rows.words is not None:
        raise ValueError("rows of words cannot be counted")
    cdef array.array offsets = uint32_array(NULL, rows.count + 1)
    cdef const uint32_t* at = offsets.data.as_uints
    cdef RunMemory memory = encoder.start(parse_special, budget, None)
    cdef size_t row
    memory.run.counting = True
    try:
        process(encoder, memory, rows, parse_special, budget, offsets.data.as_uints)
    finally:
        encoder.finish(memory)
    return [
        None if rows.texts[row].data == NULL else (at[row + 1] - at[row]) * copies + added for row in range(rows.count)
    ]


def null_flags(Rows rows not None):
    """A byte for each row, which is 1 for a null."""
    cdef bytearray flags = bytearray(rows.count)
    cdef char* flag = flags
    cdef size_t row
    for row in range(rows.count):
        flag[row] = rows.texts[row].data == NULL
    return flags


cdef inline Rows strings_of(Rows rows):
    """What goes through the encoder one by one: the rows, or their words."""
    return rows if rows.words is None else rows.words


cdef inline size_t strings_in(Rows rows, size_t row) noexcept nogil:
    return 1 if rows.words is None else rows.texts[row].length


cdef int process(
    Encoder encoder, RunMemory memory, Rows rows, object parse_special, Budget budget, uint32_t* offsets
) except -1:
    """Writes where the tokens of each of the rows' strings start."""
    cdef Run* run = &memory.run
    cdef const String* strings = strings_of(rows).texts
    cdef size_t size
    try:
        # Even a short text is slow to sample from its n best splits.
        if rows.size < RELEASE_GIL_FROM and not (run.sampling.on and run.sampling.nbest):
            size = run_rows(encoder, memory, rows, strings, offsets)
        else:
            with nogil:
                size = run_rows(encoder, memory, rows, strings, offsets)
    except InvalidField:
        if rows.count > 1:
            raise_for_first_bad_row(encoder, rows, strings, parse_special, budget)
        raise
    if run.count + run.counted > INT32_MAX:
        raise TooManyTokens(limit=INT32_MAX)
    return 0 if budget is None else budget.take(run.count, size)


cdef Py_ssize_t run_rows(
    Encoder encoder, RunMemory memory, Rows rows, const String* strings, uint32_t* offsets
) except -1 nogil:
    """Returns the bytes to take from the budget."""
    cdef Run* run = &memory.run
    cdef PendingWords pending
    cdef size_t row, index, size, first = 0, total = 0
    cdef uint64_t seed = run.sampling.state
    pending.offsets, pending.encoded_rows, pending.rows, pending.count, pending.size = offsets, 0, 0, 0, 0
    cdef bint shares_lookups = run.cache != NULL and not run.tracking and (rows.count > 1 or rows.words is not None)
    run.pending = &pending if shares_lookups else NULL
    offsets[0] = 0
    for row in range(rows.count):
        run.word, run.sampling.state = 0, seed + row
        for index in range(first, first + strings_in(rows, row)):
            if strings[index].length:
                size = encoder.run_stages(run, &memory.input, &strings[index])
                total += size
                if run.budget != NULL:
                    run.max_bytes -= min(size, run.max_bytes)
            if run.pending == NULL:
                offsets[index + 1] = run.count + run.counted
            else:
                pending.rows += 1
                offsets[pending.rows] = pending.count
        first += strings_in(rows, row)
    if run.pending != NULL:
        encoder.first.encode_pending(run)
    return total


cdef int raise_for_first_bad_row(
    Encoder encoder, Rows rows, const String* strings, object parse_special, Budget budget
) except -1:
    """Words wait for the model together, so the rows are run again, one at a time, to learn whose fault it was."""
    cdef RunMemory memory = encoder.start(parse_special, budget, None)
    cdef size_t index, row = 0
    memory.run.counting = True
    try:
        for row in range(rows.count):
            with nogil:
                for index in range(strings_in(rows, row)):
                    if strings[index].length:
                        encoder.run_stages(&memory.run, &memory.input, &strings[index])
            strings += strings_in(rows, row)
    except InvalidField as error:
        error.row = row
        raise error from None
    finally:
        encoder.finish(memory)
    return 0


cdef int add_spans(Tokens tokens, const Run* run, Rows strings, Unit unit, bytes trims) except -1:
    tokens.spans = uint32_array(run.spans, 2 * run.count)
    cdef SpanWork work = SpanWork(
        <Span*>tokens.spans.data.as_uints, NULL, run.margins, unit, trims, len(trims), run.stopped
    )
    cdef const uint32_t* offsets = tokens.offsets.data.as_uints
    if 1 in trims:
        tokens.first_spans = uint32_array(NULL, 2 * run.count)
        work.first_spans = <Span*>tokens.first_spans.data.as_uints
    if strings.size < RELEASE_GIL_FROM:
        return finish_spans(&work, strings, offsets)
    with nogil:
        return finish_spans(&work, strings, offsets)


cdef int finish_spans(const SpanWork* work, Rows strings, const uint32_t* offsets) except -1 nogil:
    cdef size_t index, start, count
    cdef const String* text
    for index in range(strings.count):
        text, start, count = &strings.texts[index], offsets[index], offsets[index + 1] - offsets[index]
        if not count:
            continue
        convert_spans(text, work.spans + start, count, BYTE, CHAR if work.trim_count else work.unit, work.stopped)
        if work.first_spans != NULL:
            memcpy(work.first_spans + start, work.spans + start, count * sizeof(Span))
            trim(work, text, work.first_spans + start, work.margins + start, count, True)
        if work.trim_count:
            trim(work, text, work.spans + start, work.margins + start, count, False)
    return 0


cdef int trim(
    const SpanWork* work, const String* text, Span* spans, const Span* margins, size_t count, bint are_first
) except -1 nogil:
    """Takes spans in characters, and leaves them in the wanted unit."""
    cdef size_t index
    for index in range(work.trim_count):
        trim_spans(spans, margins, count, work.trims[index], are_first, work.stopped)
    return convert_spans(text, spans, count, CHAR, work.unit, work.stopped)


cdef int join_words(Tokens tokens, Rows rows) except -1:
    """Turns the offsets of words into those of rows. A token's word id, if it is wanted, is its word's index."""
    cdef array.array by_word = tokens.offsets
    cdef const uint32_t* starts = by_word.data.as_uints
    cdef size_t row, word, index
    tokens.offsets = uint32_array(NULL, rows.count + 1)
    tokens.offsets.data.as_uints[0] = 0
    for row in range(rows.count):
        for word in range(rows.texts[row].length if tokens.word_ids is not None else 0):
            for index in range(starts[word], starts[word + 1]):
                tokens.word_ids.data.as_uints[index] = word
        starts += rows.texts[row].length
        tokens.offsets.data.as_uints[row + 1] = starts[0]
    return 0

"""Encodes rows in one run, without the GIL.

The ids of all the rows stand end to end, and `offsets` says where each row starts, as in Arrow's lists:

    rows       "a b"  null  "c"
    ids        7 8 9
    offsets    0 2 2 3
"""

from cpython cimport array
from libc.stdint cimport INT32_MAX, uint32_t

from tokenserve.base.budget cimport Budget

from ..base.memory cimport uint32_array
from ..chain.stage cimport Run
from ..encoder cimport RELEASE_GIL_FROM, Encoder, PendingWords, RunMemory
from .columns cimport Rows

from tokenserve.errors import InvalidField, TooManyTokens


def encode_rows(Encoder encoder not None, Rows rows not None, bint parse_special, Budget budget):
    """Returns the ids and the offsets. An InvalidField that it raises has the index of its `row`."""
    cdef array.array offsets = uint32_array(NULL, rows.count + 1)
    cdef RunMemory memory = encoder.start(parse_special, budget, None)
    try:
        process(encoder, memory, rows, budget, offsets.data.as_uints)
        return uint32_array(memory.run.ids, memory.run.count), offsets
    finally:
        encoder.finish(memory)


def count_rows(
    Encoder encoder not None, Rows rows not None, bint parse_special, Budget budget, size_t copies, size_t added
):
    """Each row's count, times `copies` and plus `added`, or None for a null."""
    cdef array.array offsets = uint32_array(NULL, rows.count + 1)
    cdef const uint32_t* at = offsets.data.as_uints
    cdef RunMemory memory = encoder.start(parse_special, budget, None)
    cdef size_t row
    memory.run.counting = True
    try:
        process(encoder, memory, rows, budget, offsets.data.as_uints)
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


cdef int process(Encoder encoder, RunMemory memory, Rows rows, Budget budget, uint32_t* offsets) except -1:
    cdef Run* run = &memory.run
    cdef size_t size
    try:
        if rows.size < RELEASE_GIL_FROM:
            size = run_rows(encoder, memory, rows, offsets)
        else:
            with nogil:
                size = run_rows(encoder, memory, rows, offsets)
    except InvalidField:
        raise_for_first_bad_row(encoder, rows, run.parse_special, budget)
        raise
    if run.count + run.counted > INT32_MAX:
        raise TooManyTokens(limit=INT32_MAX)
    return 0 if budget is None else budget.take(run.count, size)


cdef Py_ssize_t run_rows(Encoder encoder, RunMemory memory, Rows rows, uint32_t* offsets) except -1 nogil:
    """Returns the bytes to take from the budget."""
    cdef Run* run = &memory.run
    cdef PendingWords pending
    cdef size_t row, size, total = 0
    pending.offsets, pending.encoded_rows, pending.rows, pending.count, pending.size = offsets, 0, 0, 0, 0
    run.pending = &pending if run.cache != NULL and not run.tracking else NULL
    offsets[0] = 0
    for row in range(rows.count):
        if rows.texts[row].length:
            size = encoder.run_stages(run, &memory.input, &rows.texts[row])
            total += size
            if run.budget != NULL:
                run.max_bytes -= min(size, run.max_bytes)
        if run.pending == NULL:
            offsets[row + 1] = run.count + run.counted
        else:
            pending.rows += 1
            offsets[pending.rows] = pending.count
    if run.pending != NULL:
        encoder.first.encode_pending(run)
    return total


cdef int raise_for_first_bad_row(Encoder encoder, Rows rows, bint parse_special, Budget budget) except -1:
    """Words wait for the model together, so the rows are run again, one at a time, to learn whose fault it was."""
    cdef RunMemory memory = encoder.start(parse_special, budget, None)
    cdef size_t row = 0
    memory.run.counting = True
    try:
        for row in range(rows.count):
            if rows.texts[row].length:
                with nogil:
                    encoder.run_stages(&memory.run, &memory.input, &rows.texts[row])
    except InvalidField as error:
        error.row = row
        raise error from None
    finally:
        encoder.finish(memory)
    return 0

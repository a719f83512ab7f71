"""Moves flat arrays of spans between units, in place."""

from cpython cimport array
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memset

from tokenserve.base.budget cimport Budget
from tokenserve.base.string_views cimport String, view_of

from .base.strings cimport read_code, starts_pair
from .chain.stage cimport check_stopped, stop_flag_of

cdef enum Unit:
    CHAR
    BYTE
    UTF16

UNITS = ("char", "byte", "utf16")

ctypedef struct Cursor:
    size_t[3] at  # The same point, in each unit.


cdef inline void move(const String* text, Cursor* cursor, size_t index, int direction) noexcept nogil:
    cdef uint32_t code
    cursor.at[<int>CHAR] += direction * read_code(text, index, &code)
    cursor.at[<int>BYTE] += direction * (1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000))
    cursor.at[<int>UTF16] += direction * (1 + (code >= 0x10000))


cdef inline Py_ssize_t seek(
    const String* text, Cursor* cursor, size_t target, int source, int wanted, const uint8_t* stopped
) except -1 nogil:
    """Moves the cursor to `target`, which is in the unit `source`, and returns that point in the unit `wanted`."""
    cdef size_t index
    while cursor.at[source] > target:
        index = cursor.at[<int>CHAR] - 1
        move(text, cursor, index - (index > 0 and starts_pair(text, index - 1)), -1)
    while cursor.at[source] < target and cursor.at[<int>CHAR] < text.length:
        check_stopped(stopped)
        move(text, cursor, cursor.at[<int>CHAR], 1)
    return cursor.at[wanted]


def convert(str text not None, array.array spans not None, str source, str wanted, Budget budget=None):
    """Converts start, end, start, end... between two of UNITS. In "é!", the bytes 2 to 3 are the characters 1 to 2.

    Nothing is taken from the budget. It is there so that it can stop the work.
    """
    cdef const uint8_t* stopped = stop_flag_of(budget)
    cdef String string = view_of(text)
    cdef int from_unit = UNITS.index(source), to_unit = UNITS.index(wanted)
    cdef size_t index, count = checked_length(spans)
    cdef uint32_t* values = spans.data.as_uints
    # Spans can overlap, but their starts mostly rise and so do their ends. With a cursor for each, few moves go back.
    cdef Cursor[2] cursors
    if string.ascii or from_unit == to_unit:
        return
    memset(cursors, 0, sizeof(cursors))
    with nogil:
        for index in range(count):
            if not index & 1 and values[index] >= cursors[1].at[from_unit]:
                cursors[0] = cursors[1]
            values[index] = seek(&string, &cursors[index & 1], values[index], from_unit, to_unit, stopped)


def trim(array.array spans not None, array.array margins not None, bint spare_first_space, Budget budget=None):
    """Takes each token's spaces off its span, in characters, as tokenizers' trim_offsets does."""
    cdef size_t index, count = min(checked_length(spans), checked_length(margins)) // 2
    cdef const uint8_t* stopped = stop_flag_of(budget)
    cdef uint32_t* span
    cdef uint32_t leading, trailing
    with nogil:
        for index in range(count):
            check_stopped(stopped)
            span = spans.data.as_uints + 2 * index
            leading, trailing = margins.data.as_uints[2 * index], margins.data.as_uints[2 * index + 1]
            if leading and not (spare_first_space and leading == 1 and (index == 0 or span[0] == 0)):
                span[0] = min(span[0] + leading, span[1])
            if trailing and span[1] >= trailing:
                span[1] = max(span[1] - trailing, span[0])


cdef size_t checked_length(array.array values) except? 0:
    if values.typecode != "I":
        raise TypeError("spans are arrays of uint32")
    return len(values)

"""Moves flat arrays of spans between units, and trims them, in place."""

from cpython cimport array
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memset

from tokenserve.base.budget cimport Budget
from tokenserve.base.string_views cimport String, view_of

from .base.strings cimport UNCHECKED_UTF8, read_code, starts_pair
from .base.utf8 cimport char_size, is_continuation
from .chain.stage cimport check_stopped, stop_flag_of

UNITS = ("char", "byte", "utf16")

ctypedef struct Cursor:
    size_t[3] at  # The same point, in each unit.

ctypedef Py_ssize_t (*Seek)(const String*, Cursor*, size_t, int, int, const uint8_t*) except -1 nogil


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


cdef Py_ssize_t seek_in_utf8(
    const String* text, Cursor* cursor, size_t target, int source, int wanted, const uint8_t* stopped
) except -1 nogil:
    """The bytes are another library's, so it stays within them whatever they hold."""
    cdef const uint8_t* data = <const uint8_t*>text.data
    cdef size_t at = cursor.at[<int>BYTE]
    while at and (cursor.at[source] > target or at < text.length and is_continuation(data[at])):
        at -= 1
        move_over_byte(cursor, data[at], -1)
    while at < text.length and (cursor.at[source] < target or is_continuation(data[at])):
        check_stopped(stopped)
        move_over_byte(cursor, data[at], 1)
        at += 1
    return cursor.at[wanted]


cdef inline void move_over_byte(Cursor* cursor, uint8_t byte, int direction) noexcept nogil:
    cursor.at[<int>BYTE] += direction
    if not is_continuation(byte):
        cursor.at[<int>CHAR] += direction
        cursor.at[<int>UTF16] += direction * (1 + (char_size(byte) == 4))


def convert(str text not None, array.array spans not None, str source, str wanted, Budget budget=None):
    """Converts start, end, start, end... between two of UNITS. In "é!", the bytes 2 to 3 are the characters 1 to 2.

    Nothing is taken from the budget. It is there so that it can stop the work.
    """
    cdef const uint8_t* stopped = stop_flag_of(budget)
    cdef String string = view_of(text)
    cdef Unit from_unit = UNITS.index(source), to_unit = UNITS.index(wanted)
    if spans.typecode != "I":
        raise TypeError("spans are arrays of uint32")
    cdef size_t count = len(spans) // 2
    if not string.ascii and from_unit != to_unit:
        with nogil:
            convert_spans(&string, <Span*>spans.data.as_uints, count, from_unit, to_unit, stopped)


cdef int convert_spans(
    const String* text, Span* spans, size_t count, Unit source, Unit wanted, const uint8_t* stopped
) except -1 nogil:
    if text.ascii or source == wanted:
        return 0
    # The compiler makes a loop for each of the two, which spares it a test at every step.
    if text.width == UNCHECKED_UTF8:
        return seek_each(seek_in_utf8, text[0], spans, count, source, wanted, stopped)
    return seek_each(seek, text[0], spans, count, source, wanted, stopped)


cdef inline int seek_each(
    Seek seek_one, String text, Span* spans, size_t count, int source, int wanted, const uint8_t* stopped
) except -1 nogil:
    # Spans can overlap, but their starts mostly rise and so do their ends. With a cursor for each, few moves go back.
    cdef Cursor starts, ends
    cdef size_t index
    memset(&ends, 0, sizeof(ends))
    starts = ends
    for index in range(count):
        if spans[index].start >= ends.at[source]:
            starts = ends
        spans[index].start = seek_one(&text, &starts, spans[index].start, source, wanted, stopped)
        spans[index].end = seek_one(&text, &ends, spans[index].end, source, wanted, stopped)
    return 0


cdef int trim_spans(
    Span* spans, const Span* margins, size_t count, bint spares_first_space, bint are_first, const uint8_t* stopped
) except -1 nogil:
    """Takes each token's spaces off its span, in characters, as tokenizers' trim_offsets does.

    With `are_first`, each token is treated as it would be if truncation had left it the first of its text.
    """
    cdef size_t index
    cdef Span* span
    cdef uint32_t leading, trailing
    for index in range(count):
        check_stopped(stopped)
        span, leading, trailing = spans + index, margins[index].start, margins[index].end
        if leading and not (spares_first_space and leading == 1 and (are_first or span.start == 0)):
            span.start = min(span.start + leading, span.end)
        if trailing and span.end >= trailing:
            span.end = max(span.end - trailing, span.start)
    return 0

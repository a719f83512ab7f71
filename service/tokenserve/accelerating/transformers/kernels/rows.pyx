"""Turns the engine's flat arrays into what transformers returns: padded lists of lists, or matrices."""

cimport cython
from cpython cimport array
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.ref cimport Py_INCREF
from libc.stdint cimport UINT32_MAX, int64_t, uint32_t

from tokenserve.engine.kernel_api cimport int_of

import numpy


cdef extern from "Python.h":
    void PyObject_GC_UnTrack(void* instance)

cdef enum:
    VALUES  # Each value as it is.
    ONES  # 1 for each value.
    IS_NONE  # 1 for each value that stands for None, and 0 for the others.
    OPTIONAL  # Each value, or None. Padding is None too.
    SPANS  # Each two values as a tuple.

cdef uint32_t NONE = UINT32_MAX


class Field:
    """How a token's values are shown."""


Field.VALUES, Field.ONES, Field.IS_NONE, Field.OPTIONAL, Field.SPANS = VALUES, ONES, IS_NONE, OPTIONAL, SPANS

ctypedef struct Row:
    size_t start, size  # Its tokens in the flat arrays.
    size_t before, length  # The padding before those, and its whole length.


@cython.final
cdef class PaddedRows:
    """The rows that start at `offsets`, which are trusted. Padding never shortens a row."""

    cdef array.array offsets
    cdef size_t shortest, width
    cdef bint pads_left
    cdef readonly size_t count, longest

    def __init__(self, array.array offsets not None):
        cdef size_t index, size
        self.offsets, self.count, self.shortest = offsets, len(offsets) - 1, UINT32_MAX
        for index in range(self.count):
            size = self.row_at(index).size
            self.shortest, self.longest = min(self.shortest, size), max(self.longest, size)

    def pad(self, length, multiple_of, bint on_left):
        """Pads to `length`, or to the longest row if that is None, rounded up."""
        self.width = -(-(<object>self.longest if length is None else length) // multiple_of) * multiple_of
        self.shortest, self.longest = max(self.shortest, self.width), max(self.longest, self.width)
        self.pads_left = on_left

    @property
    def is_matrix(self):
        return 0 < self.shortest == self.longest

    def lengths(self):
        return [self.row_at(index).length for index in range(self.count)]

    def lists(self, int field, array.array values not None, uint32_t pad):
        cdef const uint32_t* flat = self.checked(field, values)
        cdef size_t index
        return [list_of(self.row_at(index), field, flat, pad) for index in range(self.count)]

    def first_list(self, int field, array.array values not None, uint32_t pad):
        return list_of(self.checked_row(0), field, self.checked(field, values), pad)

    def list_at(self, size_t index, int field, array.array values not None, uint32_t pad):
        return list_of(self.checked_row(index), field, self.checked(field, values), pad)

    def matrix(self, int field, array.array values not None, uint32_t pad):
        """A NumPy array of int64, which for spans has a third axis."""
        if not self.is_matrix or field == OPTIONAL:
            raise ValueError("these rows do not make a matrix")
        cdef const uint32_t* flat = self.checked(field, values)
        cdef size_t index, at, depth = 2 if field == SPANS else 1
        result = numpy.empty([self.count, self.longest] + ([2] if field == SPANS else []), numpy.int64)
        cdef int64_t[::1] cells = result.ravel()
        cdef int64_t* out
        cdef const uint32_t* own
        cdef Row row
        for index in range(self.count):
            row, out = self.row_at(index), &cells[index * self.longest * depth]
            for at in range(row.before * depth):
                out[at] = pad
            for at in range((row.before + row.size) * depth, row.length * depth):
                out[at] = pad
            out, own = out + row.before * depth, flat + row.start * depth
            for at in range(row.size * depth):
                out[at] = 1 if field == ONES else own[at] == NONE if field == IS_NONE else own[at]
        return result

    def token_at(
        self, size_t index, size_t position, uint32_t sequence, array.array spans not None,
        array.array sequence_ids not None,
    ):
        """Where the first token of a row's text that covers a character is, or None."""
        cdef const uint32_t* bounds = self.checked(SPANS, spans)
        cdef const uint32_t* sequences = self.checked(VALUES, sequence_ids)
        cdef Row row = self.checked_row(index)
        cdef size_t at
        for at in range(row.start, row.start + row.size):
            if position < bounds[2 * at + 1] and bounds[2 * at] <= position and sequences[at] == sequence:
                return row.before + at - row.start
        return None

    cdef inline Row row_at(self, size_t index) noexcept:
        cdef size_t start = self.offsets.data.as_uints[index], size = self.offsets.data.as_uints[index + 1] - start
        cdef size_t length = max(size, self.width)
        return Row(start, size, length - size if self.pads_left else 0, length)

    cdef Row checked_row(self, size_t index) except *:
        if index >= self.count:
            raise IndexError(index)
        return self.row_at(index)

    cdef const uint32_t* checked(self, int field, array.array values) except? NULL:
        cdef size_t tokens = self.offsets.data.as_uints[self.count]
        if values.ob_descr.itemsize != 4 or <size_t>len(values) != tokens * (2 if field == SPANS else 1):
            raise ValueError("the values are not those of these rows")
        return values.data.as_uints


cdef list list_of(Row row, int field, const uint32_t* flat, uint32_t pad):
    cdef list items = PyList_New(row.length)
    cdef const uint32_t* own = flat + row.start * (2 if field == SPANS else 1)
    cdef size_t at
    filler = (0, 0) if field == SPANS else None if field == OPTIONAL else int_of(pad)
    fill(items, 0, row.before, filler)
    fill(items, row.before + row.size, row.length, filler)
    if field == ONES:
        fill(items, row.before, row.before + row.size, 1)
    elif field == SPANS:
        for at in range(row.size):
            put(items, row.before + at, span_of(own[2 * at], own[2 * at + 1]))
    elif field == VALUES:
        for at in range(row.size):
            put(items, row.before + at, int_of(own[at]))
    elif field == IS_NONE:
        for at in range(row.size):
            put(items, row.before + at, int_of(own[at] == NONE))
    else:
        for at in range(row.size):
            put(items, row.before + at, None if own[at] == NONE else int_of(own[at]))
    return items


cdef inline void fill(list items, size_t start, size_t stop, item) noexcept:
    cdef size_t at
    for at in range(start, stop):
        put(items, at, item)


cdef inline void put(list items, size_t at, item) noexcept:
    Py_INCREF(item)
    PyList_SET_ITEM(items, at, item)


cdef inline tuple span_of(uint32_t start, uint32_t end):
    cdef tuple span = (int_of(start), int_of(end))
    # Two ints can be in no cycle. The collector would find that out for itself, but only by visiting each tuple.
    PyObject_GC_UnTrack(<void*>span)
    return span

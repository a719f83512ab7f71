"""Columns of texts, read in place: Python's lists, and Arrow's arrays of strings.

Arrow's buffers may come from a damaged file, so every position in them is checked here. Their text is checked when it
is copied, by to_utf8.
"""

cimport cython
from cpython.list cimport PyList_GET_ITEM
from libc.stdint cimport SIZE_MAX, int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from tokenserve.base.string_views cimport view_of

from ..base.memory cimport release, reserve
from ..base.native cimport prefetch
from ..base.strings cimport UNCHECKED_UTF8

from tokenserve.base.arguments import as_text
from tokenserve.errors import InvalidField

cdef enum:
    ROW_OVERHEAD = 16  # An empty row takes about as long as this many bytes of text.
    AHEAD = 8
    MOST_INLINE_BYTES = 12

# A row of Arrow's string_view type. A text of up to 12 bytes is in the view itself, from `prefix` on.
ctypedef struct View:
    int32_t size, prefix, buffer, offset

cdef String NULL_ROW = String(NULL, 0, 1, True)
cdef uint8_t NO_TEXT = 0  # An empty row points here, which tells it from a null.


cdef class Column:
    cdef readonly size_t length
    cdef str param

    cdef int read(self, size_t index, String* text, list owners) except -1:
        raise NotImplementedError


@cython.final
cdef class Rows:
    """Some rows of a column, ready to be read without the GIL."""

    def __cinit__(self):
        self._owners = []

    def __dealloc__(self):
        release(&self._memory)

    def extend(self, Column column not None, size_t start, size_t stop, size_t enough):
        """Adds the rows from `start` to `stop`, but no more once `size` has reached `enough`."""
        cdef size_t index
        self._owners.append(column)
        for index in range(start, min(stop, column.length)):
            if self.size >= enough:
                break
            self.texts = <String*>reserve(&self._memory, (self.count + 1) * sizeof(String))
            column.read(index, &self.texts[self.count], self._owners)
            self.size += self.texts[self.count].length + ROW_OVERHEAD
            self.count += 1

    def extend_split(self, list texts not None, size_t start, size_t stop, size_t enough, str param not None):
        """Like `extend`, for texts that are each a list of words. One Rows cannot have both kinds."""
        cdef size_t index, before
        if self.words is None:
            self.words = Rows()
        for index in range(start, stop):
            if self.size >= enough or index >= len(texts):
                break
            given, before = texts[index], self.words.count
            if given is not None:
                self.words.add_words(given, param, index)
            self.texts = <String*>reserve(&self._memory, (self.count + 1) * sizeof(String))
            self.texts[self.count] = NULL_ROW if given is None else String(&NO_TEXT, self.words.count - before, 1, True)
            self.count += 1
            self.size = self.words.size + self.count * ROW_OVERHEAD

    def strings(self):
        """The rows that `extend` added, as Python's strings, with None for a null."""
        cdef list found = []
        cdef size_t index
        if self.words is not None:
            raise ValueError("rows of words have no strings")
        strings = iter([owner for owner in self._owners if type(owner) is str])
        for index in range(self.count):
            if self.texts[index].data == NULL:
                found.append(None)
            elif self.texts[index].width == UNCHECKED_UTF8:
                found.append((<const char*>self.texts[index].data)[:self.texts[index].length].decode())
            else:
                found.append(next(strings))
        return found

    cdef int add_words(self, object words, str param, size_t index) except -1:
        if not isinstance(words, (list, tuple)) and getattr(words, "ndim", 0) != 1:
            raise TypeError(f"with is_split_into_words, a text is a list of words, not {type(words).__name__}")
        for word in words:
            if type(word) is not str:
                word = as_text(word, f"each word of {param}[{index}]")
            self._owners.append(word)
            self.texts = <String*>reserve(&self._memory, (self.count + 1) * sizeof(String))
            self.texts[self.count] = view_of(<str>word)
            self.size += self.texts[self.count].length + ROW_OVERHEAD
            self.count += 1
        return 0


def rows_of(list texts not None, str param not None, bint are_split):
    """All of a list at once."""
    cdef Rows rows = Rows()
    if are_split:
        rows.extend_split(texts, 0, len(texts), SIZE_MAX, param)
    else:
        rows.extend(ListColumn(texts, param), 0, len(texts), SIZE_MAX)
    return rows


@cython.final
cdef class ListColumn(Column):
    cdef list texts

    def __init__(self, list texts not None, str param not None):
        self.texts, self.length, self.param = texts, len(texts), param

    cdef int read(self, size_t index, String* text, list owners) except -1:
        if len(self.texts) != self.length:
            raise RuntimeError(f"{self.param} changed its length while it was being encoded")
        prefetch(PyList_GET_ITEM(self.texts, min(index + AHEAD, self.length - 1)))
        item = self.texts[index]
        if item is None:
            text[0] = NULL_ROW
            return 0
        if type(item) is not str:
            item = as_text(item, f"{self.param}[{index}]")
        owners.append(item)
        text[0] = view_of(<str>item)
        return 0


@cython.final
cdef class ArrowColumn(Column):
    """An array of the type string, large_string or string_view. Its slots have 4, 8 or 16 bytes, in that order.

    A slot of the first two types is the position where a text starts in the one buffer of data. The next slot says
    where it ends. The array's first row is at `first` in the slots and in the bits of `validity`.
    """

    cdef const uint8_t[::1] validity, slots
    cdef const uint8_t[::1] data  # Of views, this is the buffer that was used last, whose index is `data_index`.
    cdef list buffers
    cdef size_t first, slot_size, data_index

    def __init__(self, validity, slots, list buffers not None, size_t first, size_t length, size_t slot_size, param):
        self.validity, self.slots, self.buffers, self.data = validity, slots, buffers, buffers[0]
        self.first, self.length, self.slot_size, self.param = first, length, slot_size, param
        rows = <object>first + length
        if slot_size not in (4, 8, sizeof(View)) or len(slots) < (rows + (slot_size != sizeof(View))) * slot_size:
            raise self.damage("has too few offsets")
        if validity is not None and 8 * len(validity) < rows:
            raise self.damage("has too few validity bits")

    cdef object damage(self, str fault):
        return InvalidField(f"{self.param} is a damaged Arrow column: it {fault}", param=self.param)

    cdef int read(self, size_t index, String* text, list owners) except -1:
        cdef size_t at = self.first + index
        cdef const uint8_t* slot = &self.slots[at * self.slot_size]
        cdef int32_t[2] narrow
        cdef int64_t[2] wide
        if self.validity is not None and not self.validity[at >> 3] >> (at & 7) & 1:
            text[0] = NULL_ROW
            return 0
        if self.slot_size == 4:
            memcpy(narrow, slot, sizeof(narrow))
            return self.read_between(narrow[0], narrow[1], text)
        if self.slot_size == 8:
            memcpy(wide, slot, sizeof(wide))
            return self.read_between(wide[0], wide[1], text)
        return self.read_view(slot, text)

    cdef int read_view(self, const uint8_t* slot, String* text) except -1:
        cdef View view
        memcpy(&view, slot, sizeof(view))
        if 0 <= view.size <= MOST_INLINE_BYTES:
            text[0] = String(slot + sizeof(view.size), view.size, UNCHECKED_UTF8, False)
            return 0
        if not 0 <= view.buffer < len(self.buffers):
            raise self.damage("points to a buffer that it does not have")
        if view.buffer != self.data_index:
            self.data, self.data_index = self.buffers[view.buffer], view.buffer
        return self.read_between(view.offset, <int64_t>view.offset + view.size, text)

    cdef inline int read_between(self, int64_t start, int64_t end, String* text) except -1:
        if not 0 <= start <= end <= self.data.shape[0]:
            raise self.damage("has a text that lies outside its buffer")
        text[0] = String(&NO_TEXT, end - start, UNCHECKED_UTF8, False)
        if start < end:
            text.data = &self.data[start]
        return 0


@cython.final
cdef class DictionaryColumn(Column):
    """An array of the type dictionary. Each row is an int64 index into `values`, which many chunks may share."""

    cdef ArrowColumn values
    cdef const uint8_t[::1] indices, is_null  # `is_null` has a byte for each row.

    def __init__(self, ArrowColumn values not None, indices, is_null):
        self.values, self.indices, self.is_null = values, indices, is_null
        self.length, self.param = len(is_null), values.param
        if len(indices) < self.length * sizeof(int64_t):
            raise values.damage("has too few indices")

    cdef int read(self, size_t index, String* text, list owners) except -1:
        cdef int64_t row
        if self.is_null[index]:
            text[0] = NULL_ROW
            return 0
        memcpy(&row, &self.indices[index * sizeof(row)], sizeof(row))
        if not 0 <= row < <int64_t>self.values.length:
            raise self.values.damage("has an index that lies outside its dictionary")
        return self.values.read(row, text, owners)

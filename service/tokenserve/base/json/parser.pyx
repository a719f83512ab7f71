"""Reads JSON as json.loads does, but stops at a budget's limits and lets other threads run."""

cimport cython
from cpython.unicode cimport PyUnicode_READ_CHAR

from json import JSONDecoder

from ..budget cimport Budget
from ..text_buffer cimport SLICE_CHARS, joined


cdef extern from "Python.h":
    int Py_EnterRecursiveCall(const char* where) except -1
    void Py_LeaveRecursiveCall()
    void PyObject_GC_UnTrack(void* container)

# Python's own scanner reads the strings, numbers and constants, so that every oddity of theirs is read alike.
cdef object scan = JSONDecoder().scan_once


class TooManyValues(Exception):
    pass


def loads(str text not None, Budget budget not None, Py_ssize_t max_values, bint counts_keys):
    """Adds each value to `budget.json_values`, and raises TooManyValues if that passes `max_values`.

    It raises ValueError or RecursionError where json.loads does.
    """
    cdef JsonParser parser = JsonParser.__new__(JsonParser)
    parser._text, parser._budget, parser._max_values, parser._counts_keys = text, budget, max_values, counts_keys
    value = parser._value()
    parser._peek()
    if parser._at < len(text):
        raise ValueError("there is text after the JSON")
    return value


@cython.final
@cython.no_gc
cdef class JsonParser:
    cdef str _text
    cdef Budget _budget
    cdef Py_ssize_t _at, _max_values
    cdef bint _counts_keys

    cdef object _value(self, bint counts=True):
        self._budget.tick()
        self._budget.json_values += counts
        if self._budget.json_values > self._max_values:
            raise TooManyValues
        cdef Py_UCS4 first = self._peek()
        if first == '"' and len(self._text) > SLICE_CHARS:
            return self._string_in_slices()
        if first not in "[{":
            try:
                value, self._at = scan(self._text, self._at)
            except StopIteration:
                raise ValueError("expected a value") from None
            return value
        self._at += 1
        Py_EnterRecursiveCall(" while reading JSON")
        try:
            value = self._array() if first == "[" else self._object()
        finally:
            Py_LeaveRecursiveCall()
        # JSON has no cycles and templates cannot change it, so the collector need not walk a million of these.
        PyObject_GC_UnTrack(<void*>value)
        return value

    cdef str _string_in_slices(self):
        cdef Py_ssize_t start = self._at + 1, end = start, last = start, chars = 0
        cdef list pieces = []
        cdef str piece
        while True:
            self._budget.tick()
            while end - start < SLICE_CHARS and self._char_at(end) != '"':
                last = end
                end += self._spelling_length(end)
            piece = scan(f'"{self._text[start:end]}"', 0)[0]
            if self._char_at(end) == '"':
                self._at = end + 1
                return joined([*pieces, piece], chars + len(piece))
            # The first half of a surrogate pair is read again with the next slice, which may hold the second.
            if 0xD800 <= <int>PyUnicode_READ_CHAR(piece, len(piece) - 1) < 0xDC00:
                piece, end = piece[:len(piece) - 1], last
            pieces.append(piece)
            chars += len(piece)
            start = end

    cdef inline int _spelling_length(self, Py_ssize_t at) except -1:
        """How many characters of JSON spell the one character of a string that starts here."""
        if self._char_at(at) != "\\":
            return 1
        return 6 if self._char_at(at + 1) == "u" else 2

    cdef inline Py_UCS4 _char_at(self, Py_ssize_t at) except? 0:
        if at >= len(self._text):
            raise ValueError("a string has no end")
        return PyUnicode_READ_CHAR(self._text, at)

    cdef list _array(self):
        cdef list values = []
        while not self._take("]"):
            if values:
                self._expect(",")
            values.append(self._value())
        return values

    cdef dict _object(self):
        cdef dict members = {}
        while not self._take("}"):
            if members:
                self._expect(",")
            if self._peek() != '"':
                raise ValueError("expected a key")
            key = self._value(self._counts_keys)
            self._expect(":")
            members[key] = self._value()
        return members

    cdef Py_UCS4 _peek(self) except? 0:
        """Passes over white space, and returns the next character, or 0 at the end."""
        cdef Py_UCS4 char
        while self._at < len(self._text):
            char = PyUnicode_READ_CHAR(self._text, self._at)
            if char not in " \t\n\r":
                return char
            self._at += 1
            if self._at % SLICE_CHARS == 0:
                self._budget.tick()
        return 0

    cdef bint _take(self, Py_UCS4 char) except -1:
        if self._peek() != char:
            return False
        self._at += 1
        return True

    cdef int _expect(self, Py_UCS4 char) except -1:
        if not self._take(char):
            raise ValueError(f"expected {char}")
        return 0

"""Reads JSON as json.loads does, but stops at a render's limits and lets other threads run."""

cimport cython
from cpython.unicode cimport PyUnicode_READ_CHAR

from json import JSONDecoder

from .meter cimport Meter
from .slices cimport SLICE_CHARS, joined


cdef extern from "Python.h":
    int Py_EnterRecursiveCall(const char* where) except -1
    void Py_LeaveRecursiveCall()
    void PyObject_GC_UnTrack(void* container)

# Python's own scanner reads the strings, numbers and constants, so that every oddity of theirs is read alike.
cdef object scan = JSONDecoder().scan_once


class TooManyValues(Exception):
    pass


@cython.final
cdef class JsonReader:
    """Reads any number of texts, which may hold `max_values` keys and values between them."""

    cdef Meter _meter
    cdef Py_ssize_t _values_left
    cdef str _text
    cdef Py_ssize_t _at

    def __cinit__(self, Meter meter not None, Py_ssize_t max_values):
        self._meter, self._values_left = meter, max_values

    def read(self, str text not None):
        """Raises ValueError or RecursionError where json.loads does, and TooManyValues."""
        self._text, self._at = text, 0
        value = self._value()
        self._peek()
        if self._at < len(text):
            raise ValueError("there is text after the JSON")
        return value

    cdef object _value(self):
        self._meter.tick()
        self._values_left -= 1
        if self._values_left < 0:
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
            self._meter.tick()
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
            key = self._value()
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
                self._meter.tick()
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

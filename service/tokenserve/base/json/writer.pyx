"""Writes what json.dumps writes, but stops at a budget's limits and lets other threads run."""

cimport cython
from cpython.pyport cimport PY_SSIZE_T_MAX
from cpython.unicode cimport PyUnicode_1BYTE_KIND, PyUnicode_DATA, PyUnicode_KIND
from libc.math cimport isfinite
from libc.stdint cimport uint8_t

import json
from json.encoder import encode_basestring, encode_basestring_ascii

from ..budget cimport Budget, current_budget
from ..text_buffer cimport SLICE_CHARS, TextBuffer


cdef extern from "Python.h":
    int Py_EnterRecursiveCall(const char* where) except -1
    void Py_LeaveRecursiveCall()

# A run of spaces is about one token whatever its length, and without a limit a deep value would be mostly spaces.
cdef Py_ssize_t DEEPEST_INDENT = 12


def to_json(x, ensure_ascii=False, indent=None, separators=None, sort_keys=False):
    """JSON within the current render's budget. It is the tojson filter, so its parameters are transformers'."""
    cdef Budget budget = current_budget()
    if separators is None:
        comma, colon = ", " if indent is None else ",", ": "
    else:
        comma, colon = separators
    if isinstance(indent, int) and not isinstance(x, str):
        budget.allow(min(max(indent, 0), PY_SSIZE_T_MAX))
        indent = " " * indent
    if type(comma) is not str or type(colon) is not str or (indent is not None and type(indent) is not str):
        # Whether such options fail depends on the value, and on the version of Python.
        return json.dumps(x, ensure_ascii=ensure_ascii, indent=indent, separators=(comma, colon), sort_keys=sort_keys)
    cdef JsonWriter writer = new_writer(budget, comma, colon)
    writer.indent, writer.ascii_only, writer.sorts = indent, ensure_ascii, sort_keys
    return writer.text_of(x)


def compact(value, Budget budget not None):
    """JSON with no spaces."""
    return new_writer(budget, ",", ":").text_of(value)


def text_or_json(value, Budget budget not None):
    """A text as it is, and anything else as compact JSON."""
    return value if isinstance(value, str) else compact(value, budget)


def compact_items(list values not None, str separator not None, Budget budget not None):
    """Each value as compact JSON, with the separator between them."""
    cdef JsonWriter writer = new_writer(budget, ",", ":")
    cdef str before = ""
    for value in values:
        writer.output.write(before)
        writer.write(value, None)
        before = separator
    return writer.output.finish()


def canonical(value, Budget budget not None):
    """JSON with its keys sorted at every depth, and escapes for whatever is not ASCII."""
    cdef JsonWriter writer = new_writer(budget, ", ", ": ")
    writer.ascii_only = writer.sorts = True
    return writer.text_of(value)


def indented(value, Budget budget not None):
    """What `indent=2` gives, except that nothing is indented by more than DEEPEST_INDENT levels."""
    cdef JsonWriter writer = new_writer(budget, ",", ": ")
    writer.indent, writer.widest_margin = "  ", len("\n") + 2 * DEEPEST_INDENT
    return writer.text_of(value)


cdef JsonWriter new_writer(Budget budget, str comma, str colon):
    cdef JsonWriter writer = JsonWriter.__new__(JsonWriter)
    writer.output = TextBuffer.__new__(TextBuffer, budget)
    writer.comma, writer.colon, writer.widest_margin = comma, colon, PY_SSIZE_T_MAX
    return writer


@cython.final
@cython.no_gc
cdef class JsonWriter:
    cdef TextBuffer output
    cdef str comma, colon, indent
    cdef Py_ssize_t widest_margin
    cdef bint ascii_only, sorts

    cdef str text_of(self, value):
        self.write(value, None if self.indent is None else "\n")
        return self.output.finish()

    cdef int write(self, value, str margin) except -1:
        """`margin` starts a new line at this value's depth. It is None if all goes on one line."""
        self.output.budget.tick()
        if isinstance(value, str):
            return self.write_text(value if type(value) is str else str.__str__(value))
        if not isinstance(value, (dict, list, tuple)):
            return self.output.write(scalar(value))
        if not value:
            return self.output.write("{}" if isinstance(value, dict) else "[]")
        Py_EnterRecursiveCall(" while writing JSON")
        try:
            return self.write_object(value, margin) if isinstance(value, dict) else self.write_array(value, margin)
        finally:
            Py_LeaveRecursiveCall()

    cdef int write_array(self, values, str margin) except -1:
        cdef str before = "[", inner = self.deeper(margin)
        for value in values:
            self.output.write(before)
            self.start_line(inner)
            self.write(value, inner)
            before = self.comma
        self.start_line(margin)
        return self.output.write("]")

    cdef int write_object(self, members, str margin) except -1:
        cdef str before = "{", inner = self.deeper(margin)
        if type(members) is not dict:
            members = dict(members.items())
        if self.sorts:
            members = {key: members[key] for key in self.output.budget.in_order(members)}
        for key, value in (<dict>members).items():
            self.output.write(before)
            self.start_line(inner)
            if type(key) is not str:
                key = str.__str__(key) if isinstance(key, str) else scalar(key)
            self.write_text(key)
            self.output.write(self.colon)
            self.write(value, inner)
            before = self.comma
        self.start_line(margin)
        return self.output.write("}")

    cdef inline str deeper(self, str margin):
        return margin if margin is None or len(margin) >= self.widest_margin else margin + self.indent

    cdef inline int start_line(self, str margin) except -1:
        return 0 if margin is None else self.output.write(margin)

    cdef int write_text(self, str text) except -1:
        cdef Py_ssize_t start = 0
        self.output.budget.allow(len(text))
        self.output.write('"')
        if is_plain(text):
            self.output.write(text)
        else:
            # Escaping can make a text twelve times as long, so a long one is escaped in slices.
            escape = encode_basestring_ascii if self.ascii_only else encode_basestring
            while start < len(text):
                self.output.budget.tick()
                quoted = <str>escape(text[start:start + SLICE_CHARS])
                self.output.write(quoted[1:len(quoted) - 1])
                start += SLICE_CHARS
        return self.output.write('"')


cdef bint is_plain(str text) noexcept:
    """Whether a text is all printable ASCII, with nothing to escape."""
    if PyUnicode_KIND(text) != PyUnicode_1BYTE_KIND:
        return False
    cdef const uint8_t* chars = <const uint8_t*>PyUnicode_DATA(text)
    cdef uint8_t special = 0
    cdef Py_ssize_t at
    # The loop has no branch, so that the compiler can test many characters at once.
    for at in range(len(text)):
        special |= (chars[at] < c" ") | (chars[at] > c"~") | (chars[at] == c'"') | (chars[at] == c"\\")
    return not special


cdef str scalar(value):
    if value is None:
        return "null"
    if value is True or value is False:
        return "true" if value else "false"
    if type(value) is int or (type(value) is float and isfinite(value)):
        return repr(value)
    if isinstance(value, (int, float)):
        return json.dumps(value)
    raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")

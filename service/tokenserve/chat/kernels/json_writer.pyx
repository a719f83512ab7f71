"""The tojson filter. It gives what json.dumps gives, but stops at the render's limits and lets other threads run."""

cimport cython
from cpython.unicode cimport PyUnicode_1BYTE_KIND, PyUnicode_DATA, PyUnicode_KIND
from libc.math cimport isfinite
from libc.stdint cimport uint8_t

import json
from json.encoder import encode_basestring, encode_basestring_ascii

from .meter cimport current_meter
from .operators cimport multiply
from .output cimport Output, new_output
from .slices cimport SLICE_CHARS


cdef extern from "Python.h":
    int Py_EnterRecursiveCall(const char* where) except -1
    void Py_LeaveRecursiveCall()


def to_json(x, ensure_ascii=False, indent=None, separators=None, sort_keys=False):
    """The parameters are transformers', names and all."""
    cdef Writer writer = Writer.__new__(Writer)
    if separators is None:
        comma, colon = ", " if indent is None else ",", ": "
    else:
        comma, colon = separators
    if isinstance(indent, int) and not isinstance(x, str):
        indent = multiply(" ", indent)
    if type(comma) is not str or type(colon) is not str or (indent is not None and type(indent) is not str):
        # Whether such options fail depends on the value, and on the version of Python.
        return json.dumps(x, ensure_ascii=ensure_ascii, indent=indent, separators=(comma, colon), sort_keys=sort_keys)
    writer.output = new_output(current_meter())
    writer.comma, writer.colon, writer.indent = comma, colon, indent
    writer.ascii_only, writer.sorts = ensure_ascii, sort_keys
    writer.write(x, None if indent is None else "\n")
    return writer.output.finish()


@cython.final
@cython.no_gc
cdef class Writer:
    cdef Output output
    cdef str comma, colon, indent
    cdef bint ascii_only, sorts

    cdef int write(self, value, str margin) except -1:
        """`margin` starts a new line at this value's depth. It is None if all goes on one line."""
        self.output.meter.tick()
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
        cdef str before = "[", inner = None if margin is None else margin + self.indent
        for value in values:
            self.output.write(before)
            self.start_line(inner)
            self.write(value, inner)
            before = self.comma
        self.start_line(margin)
        return self.output.write("]")

    cdef int write_object(self, members, str margin) except -1:
        cdef str before = "{", inner = None if margin is None else margin + self.indent
        if self.sorts or type(members) is not dict:
            members = dict(sorted(members.items()) if self.sorts else members.items())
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

    cdef inline int start_line(self, str margin) except -1:
        return 0 if margin is None else self.output.write(margin)

    cdef int write_text(self, str text) except -1:
        cdef Py_ssize_t start = 0
        self.output.meter.allow(len(text))
        self.output.write('"')
        if is_plain(text):
            self.output.write(text)
        else:
            # Escaping can make a text twelve times as long, so a long one is escaped in slices.
            escape = encode_basestring_ascii if self.ascii_only else encode_basestring
            while start < len(text):
                self.output.meter.tick()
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

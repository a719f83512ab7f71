"""Python's steps on long texts, taken a slice at a time.

Python holds the GIL for the whole of a join, a split or a strip, which on 30 MB can be a third of a second. These
give the same results, and tell the render's meter of each slice, which lets other threads run.
"""

from cpython.unicode cimport PyUnicode_Find, PyUnicode_Join

from .meter cimport Meter, current_meter


cdef extern from "Python.h":
    str PyUnicode_New(Py_ssize_t size, unsigned int widest)
    unsigned int PyUnicode_MAX_CHAR_VALUE(object text)
    Py_ssize_t PyUnicode_CopyCharacters(
        object target, Py_ssize_t target_start, object source, Py_ssize_t source_start, Py_ssize_t most
    ) except -1

cdef Py_ssize_t MOST_CHARS_JOINED_AT_ONCE = 1 << 20


cdef str joined(parts, Py_ssize_t chars):
    """What "".join(parts) gives. The parts are texts, and have `chars` characters between them."""
    if chars <= MOST_CHARS_JOINED_AT_ONCE or len(parts) == 1:
        return PyUnicode_Join("", parts)
    cdef Meter meter = current_meter()
    cdef unsigned int widest = 0
    cdef Py_ssize_t written = 0, start
    for part in parts:
        widest = max(widest, PyUnicode_MAX_CHAR_VALUE(part))
    whole = PyUnicode_New(chars, widest)
    for part in parts:
        start = 0
        while start < len(part):
            meter.tick()
            written += PyUnicode_CopyCharacters(whole, written, part, start, SLICE_CHARS)
            start += SLICE_CHARS
    return whole


cdef list split(str text, str separator):
    """What text.split(separator) gives, for a separator that is not empty."""
    cdef Meter meter = current_meter()
    cdef Py_ssize_t start = 0, end
    cdef list pieces = []
    while (end := PyUnicode_Find(text, separator, start, len(text), 1)) >= 0:
        meter.tick()
        pieces.append(text[start:end])
        start = end + len(separator)
    pieces.append(text[start:])
    return pieces


cdef str stripped(str text, str chars, bint left, bint right):
    """What text.strip(chars) gives, or lstrip or rstrip if only that side is asked for."""
    cdef Meter meter = current_meter()
    cdef Py_ssize_t start = 0, end = len(text), edge
    while left and start < end:
        meter.tick()
        edge = min(start + SLICE_CHARS, end)
        start = edge - len(text[start:edge].lstrip(chars))
        left = start == edge
    while right and start < end:
        meter.tick()
        edge = max(end - SLICE_CHARS, start)
        end = edge + len(text[edge:end].rstrip(chars))
        right = end == edge
    return text[start:end]

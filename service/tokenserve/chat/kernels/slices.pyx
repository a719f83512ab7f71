"""Python's steps on long texts, taken a slice at a time.

Python holds the GIL for the whole of a split or a strip, which on 30 MB can be a third of a second. These
give the same results, and tell the render's budget of each slice, which lets other threads run.
"""

from cpython.unicode cimport PyUnicode_Find

from tokenserve.base.budget cimport Budget, current_budget
from tokenserve.base.text_buffer cimport SLICE_CHARS


cdef list split(str text, str separator):
    """What text.split(separator) gives, for a separator that is not empty."""
    cdef Budget budget = current_budget()
    cdef Py_ssize_t start = 0, end
    cdef list pieces = []
    while (end := PyUnicode_Find(text, separator, start, len(text), 1)) >= 0:
        budget.tick()
        pieces.append(text[start:end])
        start = end + len(separator)
    pieces.append(text[start:])
    return pieces


cdef str stripped(str text, str chars, bint left, bint right):
    """What text.strip(chars) gives, or lstrip or rstrip if only that side is asked for."""
    cdef Budget budget = current_budget()
    cdef Py_ssize_t start = 0, end = len(text), edge
    while left and start < end:
        budget.tick()
        edge = min(start + SLICE_CHARS, end)
        start = edge - len(text[start:edge].lstrip(chars))
        left = start == edge
    while right and start < end:
        budget.tick()
        edge = max(end - SLICE_CHARS, start)
        end = edge + len(text[edge:end].rstrip(chars))
        right = end == edge
    return text[start:end]

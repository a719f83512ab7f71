"""Builds a long text from parts, within a budget, and without holding the GIL for the whole copy as str.join would."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.unicode cimport PyUnicode_Join
from libc.stdint cimport uint32_t

from tokenserve.errors import TextTooLong

from .budget cimport SPARE_CHARS
from .string_views cimport PyUnicode_MAX_CHAR_VALUE, PyUnicode_New, String, copy_units, view_of

# A short part takes many times its length in memory, so parts are joined whenever there are this many.
cdef Py_ssize_t PARTS_PER_CHUNK = 4096
cdef Py_ssize_t RELEASE_GIL_FROM = 1 << 20


@cython.no_gc
cdef class TextBuffer:
    """All unfinished texts count against one limit, or a macro that calls itself could hold the limit at each level."""

    def __cinit__(self, Budget budget not None):
        self.budget, self._parts = budget, []

    def __dealloc__(self):
        if self.budget is not None:
            self.budget.held_chars -= self._chars

    cdef int write(self, str part) except -1:
        self._chars += len(part)
        self.budget.held_chars += len(part)
        if self.budget.held_chars - SPARE_CHARS > self.budget.max_bytes:
            raise TextTooLong(limit=self.budget.max_bytes)
        self._parts.append(part)
        if len(self._parts) == PARTS_PER_CHUNK:
            self._chunks = self._chunks or []
            self._chunks.append(joined(self._parts, self._chars - self._chars_in_chunks))
            self._chars_in_chunks = self._chars
            self._parts = []
        return 0

    cdef str finish(self):
        cdef Py_ssize_t chars = self._chars
        self.budget.held_chars -= chars
        self._chars = 0
        return joined(self._parts if self._chunks is None else self._chunks + self._parts, chars)


def concatenate(list parts not None):
    """What "".join(parts) gives. No other thread may change the list meanwhile."""
    cdef Py_ssize_t chars = 0
    cdef str part
    for part in parts:
        chars += len(part)
    return joined(parts, chars)


cdef str joined(parts, Py_ssize_t chars):
    """What "".join(parts) gives. The parts are a list or a tuple of texts, with `chars` characters between them."""
    if chars < RELEASE_GIL_FROM or len(parts) == 1:
        return PyUnicode_Join("", parts)
    cdef size_t index, at = 0, count = len(parts)
    cdef uint32_t highest = 0
    cdef String target
    cdef String* views = <String*>PyMem_Malloc(count * sizeof(String))
    if views == NULL:
        raise MemoryError
    try:
        for index in range(count):
            views[index] = view_of(parts[index])
            highest = max(highest, PyUnicode_MAX_CHAR_VALUE(parts[index]))
        whole = PyUnicode_New(chars, highest)
        target = view_of(whole)
        with nogil:
            for index in range(count):
                copy_units(&target, at, &views[index])
                at += views[index].length
        return whole
    finally:
        PyMem_Free(views)

"""Python's operators and string methods, which here refuse a result that is too long before they build it.

Python holds the GIL for the whole of a split or a strip, which on 30 MB can be a third of a second. So a long text is
taken a slice at a time, and the render's budget is told of each slice, which lets other threads run.
"""

from cpython.pyport cimport PY_SSIZE_T_MAX
from cpython.unicode cimport PyUnicode_Find
from libc.string cimport strcmp

from tokenserve.base.budget cimport Budget, current_budget
from tokenserve.base.text_buffer cimport SLICE_CHARS, joined


cdef extern from *:
    """
    #define name_of(method) ((PyCFunctionObject*)(method))->m_ml->ml_name
    """
    const char* name_of(object method)

cdef Py_ssize_t SEARCHED_AT_ONCE = 4096


cdef inline bint is_sequence(value):
    return isinstance(value, (str, list, tuple))


cdef int allow(chars) except -1:
    return current_budget().allow(min(chars, PY_SSIZE_T_MAX))


def add(tuple terms not None):
    """The sum of a chain such as `a + b + c`. Texts are copied once, however long the chain is."""
    cdef Py_ssize_t chars = 0
    for term in terms:
        if type(term) is not str:
            return add_in_turn(terms)
        chars += len(<str>term)
    if chars > SLICE_CHARS:
        allow(chars)
    return joined(terms, chars)


cdef object add_in_turn(tuple terms):
    total = terms[0]
    for term in terms[1:]:
        if is_sequence(total) and is_sequence(term):
            allow(len(total) + len(term))
        total = total + term
    return total


def is_in(item, container, /):
    """What `item in container` gives. A long list is searched in slices, between which other threads can run."""
    if type(container) is not list or len(<list>container) <= SEARCHED_AT_ONCE:
        return item in container
    for start in range(0, len(<list>container), SEARCHED_AT_ONCE):
        current_budget().tick()
        if item in container[start:start + SEARCHED_AT_ONCE]:
            return True
    return False


def multiply(left, right):
    sequence, times = (left, right) if is_sequence(left) else (right, left)
    if is_sequence(sequence) and isinstance(times, int) and times > 0:
        allow(times * len(sequence))
    return left * right


cdef object call_text_method(object method, str text, tuple args):
    """Calls a built-in method of `text`. Wrong arguments are left for the method itself to refuse."""
    if not args:
        return method()
    cdef const char* name = name_of(method)
    first = args[0]
    if is_named(name, "split"):
        if len(text) > SLICE_CHARS and len(args) == 1 and type(first) is str and first:
            return split(text, first)
    elif is_named(name, "strip") or is_named(name, "lstrip") or is_named(name, "rstrip"):
        if len(text) > SLICE_CHARS and len(args) == 1 and type(first) is str:
            return stripped(text, first, not is_named(name, "rstrip"), not is_named(name, "lstrip"))
    elif is_named(name, "replace"):
        if len(args) > 1 and isinstance(first, str) and isinstance(args[1], str) and len(args[1]) > len(first):
            count = text.count(first)
            if len(args) > 2 and isinstance(args[2], int) and args[2] >= 0:
                count = min(count, args[2])
            allow(len(text) + count * (len(args[1]) - len(first)))
    elif is_named(name, "join"):
        if len(args) == 1:
            parts = list(first)
            allow(sum([len(part) for part in parts]) + len(text) * max(len(parts) - 1, 0))
            return method(parts)
    elif is_named(name, "center") or is_named(name, "ljust") or is_named(name, "rjust") or is_named(name, "zfill"):
        if isinstance(first, int) and first > 0:
            allow(first)
    return method(*args)


cdef inline bint is_named(const char* name, const char* expected) noexcept:
    return name[0] == expected[0] and not strcmp(name, expected)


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

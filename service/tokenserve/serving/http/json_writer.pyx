"""Writes the outline of a reply as JSON: its ids, and the few plain values around them. orjson writes all the rest.

orjson alone would call back for each array of ids and then copy it, which takes longer than tokenizing a sentence.
"""

from cpython cimport array
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.unicode cimport PyUnicode_DATA
from libc.stdint cimport UINT32_MAX, uint8_t
from libc.string cimport memcpy

from tokenserve.base.json.id_arrays cimport BYTES_PER_NUMBER, SPARE_BYTES, write_numbers
from tokenserve.base.string_views cimport PyUnicode_IS_ASCII

import array

from tokenserve.base.gil import offer_gil
from tokenserve.serving.http.json_replies import with_orjson

cdef enum:
    STACK_BYTES = 8 << 10
    LONGEST_WORD = 128  # orjson is quicker on longer texts.
    DEEPEST = 3  # A batch's reply has a list of objects.
    OFFER_GIL_EVERY_BYTES = 64 << 10
    RELEASE_GIL_FROM = 1 << 20  # Fewer bytes take less time to copy than getting the GIL back from a busy thread.

ctypedef struct Output:
    char* data
    size_t size, capacity
    char* heap  # Owned. It is NULL for as long as `data` is on the stack.


cpdef bytes write_json(value):
    """What orjson would write, except that bytes stand for JSON that has been written already."""
    if type(value) is bytes:
        return <bytes>value
    cdef char[STACK_BYTES] stack
    cdef Output out = Output(&stack[0], 0, STACK_BYTES, NULL)
    try:
        write_value(&out, value, 0)
        return as_bytes(&out)
    finally:
        PyMem_Free(out.heap)


cpdef bytes fill_in(tuple outline, tuple values):
    """Writes a value between each two parts of the outline: (b'{"a":', b"}") and ([1],) give b'{"a":[1]}'."""
    if len(outline) != len(values) + 1:
        raise ValueError("an outline has one more part than it has values")
    cdef char[STACK_BYTES] stack
    cdef Output out = Output(&stack[0], 0, STACK_BYTES, NULL)
    cdef Py_ssize_t at
    try:
        write_bytes(&out, <bytes?>outline[0])
        for at in range(len(values)):
            write_value(&out, values[at], 1)
            write_bytes(&out, <bytes?>outline[at + 1])
        return as_bytes(&out)
    finally:
        PyMem_Free(out.heap)


cdef bytes as_bytes(Output* out):
    if out.size < RELEASE_GIL_FROM:
        return PyBytes_FromStringAndSize(out.data, out.size)
    cdef bytes copy = PyBytes_FromStringAndSize(NULL, out.size)
    cdef char* start = PyBytes_AS_STRING(copy)
    with nogil:
        memcpy(start, out.data, out.size)
    return copy


cdef int write_value(Output* out, value, int depth) except -1:
    cdef long long number
    cdef int overflow = 0
    if type(value) is str:
        if write_word(out, <str>value):
            return 0
    elif value is None:
        return write(out, b"null", 4)
    elif type(value) is bytes:
        return write_bytes(out, <bytes>value)
    elif type(value) is int:
        number = PyLong_AsLongLongAndOverflow(value, &overflow)
        if 0 <= number <= UINT32_MAX:
            return write_count(out, number)
    elif type(value) is bool:
        return write(out, b"true", 4) if value is True else write(out, b"false", 5)
    elif type(value) is dict:
        if depth < DEEPEST and write_object(out, <dict>value, depth):
            return 0
    elif type(value) is list:
        if depth < DEEPEST and value and (type((<list>value)[0]) is dict or type((<list>value)[0]) is bytes):
            return write_list(out, <list>value, depth)
    elif isinstance(value, array.array) and (<array.array>value).ob_descr.typecode == c"I":
        return write_ids(out, <array.array>value)
    return write_bytes(out, <bytes?>with_orjson(value))


cdef bint write_object(Output* out, dict fields, int depth) except -1:
    """Writes nothing, and says so, unless each key is a word."""
    cdef size_t start = out.size
    write(out, b"{", 1)
    for name, value in fields.items():
        if type(name) is not str or not write_word(out, <str>name):
            out.size = start
            return False
        write(out, b":", 1)
        write_value(out, value, depth + 1)
        write(out, b",", 1)
    out.size -= len(fields) > 0
    write(out, b"}", 1)
    return True


cdef int write_list(Output* out, list items, int depth) except -1:
    """There is at least one item."""
    cdef size_t offered_at = out.size
    write(out, b"[", 1)
    for item in items:
        write_value(out, item, depth + 1)
        write(out, b",", 1)
        if out.size > offered_at + OFFER_GIL_EVERY_BYTES:
            offer_gil()
            offered_at = out.size
    out.data[out.size - 1] = c"]"
    return 0


cdef bint write_word(Output* out, str text) except -1:
    """Writes nothing, and says so, unless the text is short and ASCII and needs no escape."""
    cdef size_t at, size = len(text)
    if size > LONGEST_WORD or not PyUnicode_IS_ASCII(text):
        return False
    cdef const uint8_t* chars = <const uint8_t*>PyUnicode_DATA(text)
    cdef char* start = room(out, size + 2)
    for at in range(size):
        if chars[at] < c" " or chars[at] == c'"' or chars[at] == c"\\":
            return False
        start[at + 1] = chars[at]
    start[0] = start[size + 1] = c'"'
    out.size += size + 2
    return True


cdef int write_count(Output* out, unsigned int number) except -1:
    cdef char[10] digits
    cdef size_t at = sizeof(digits)
    while number or at == sizeof(digits):
        at -= 1
        digits[at] = c"0" + number % 10
        number //= 10
    return write(out, &digits[at], sizeof(digits) - at)


cdef int write_ids(Output* out, array.array ids) except -1:
    cdef size_t count = len(ids)
    cdef char* start = room(out, BYTES_PER_NUMBER * count + SPARE_BYTES)
    out.size += write_numbers(start, ids.data.as_uints, count, False) - start
    return 0


cdef inline int write_bytes(Output* out, bytes data) except -1:
    return write(out, PyBytes_AS_STRING(data), len(data))


cdef inline int write(Output* out, const char* data, size_t size) except -1:
    memcpy(room(out, size), data, size)
    out.size += size
    return 0


cdef inline char* room(Output* out, size_t size) except NULL:
    """Where this many more bytes can go."""
    if size > out.capacity - out.size:
        grow(out, out.size + size)
    return out.data + out.size


cdef int grow(Output* out, size_t needed) except -1:
    cdef size_t capacity = max(needed + STACK_BYTES, out.capacity + out.capacity // 2)
    cdef char* heap = <char*>PyMem_Realloc(out.heap, capacity)
    if heap == NULL:
        raise MemoryError
    if out.heap == NULL:
        memcpy(heap, out.data, out.size)
    out.data = out.heap = heap
    out.capacity = capacity
    return 0

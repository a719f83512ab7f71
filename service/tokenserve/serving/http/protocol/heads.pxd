cimport cython

cdef enum:
    LONGEST_HEAD = 2048
    MOST_HEADERS = 32

ctypedef struct Value:
    # Where a header's value is in the head. The white space before it is not part of it.
    unsigned short start, end
    bint may_change


@cython.final
cdef class KnownHead:
    cdef readonly bytes method, url
    cdef readonly Py_ssize_t head_bytes, body_bytes  # Of the head that `match` last found.
    cdef bytes _text
    cdef dict _headers
    cdef list _names
    cdef Value[MOST_HEADERS] _values
    cdef Py_ssize_t _length_line  # Which of the headers is Content-Length.

    cpdef dict match(self, bytes data, Py_ssize_t start)


cpdef KnownHead known_head(bytes data, bytes method, bytes url, dict headers)
cpdef long long current_second() noexcept
cpdef bytes reply_bytes(bytes first_lines, Py_ssize_t size, str id, bytes lines, bytes ending, bytes body)

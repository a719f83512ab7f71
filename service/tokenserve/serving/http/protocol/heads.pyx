"""The heads of requests that are like the one before, and the heads of replies.

A client sends the same head again and again, but for a few values such as Content-Length or a trace's id. Comparing it
with the last one that httptools parsed takes a fraction of the time of parsing it, with a callback for each header.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.string cimport memchr, memcmp, memcpy
from libc.time cimport time

cdef enum:
    MOST_DIGITS = 9

# With one of these, more than Content-Length decides where a request ends, or what has to be sent before it does.
cdef frozenset UNUSUAL = frozenset([b"transfer-encoding", b"upgrade", b"expect"])
# httptools reads the values of these too.
cdef frozenset FIXED = frozenset([b"connection", b"proxy-connection"])


cpdef KnownHead known_head(bytes data, bytes method, bytes url, dict headers):
    """The head that the data starts with, in which httptools has found these, or None.

    It must be short, and have a Content-Length, and one line for each of the headers.
    """
    if len(headers) > MOST_HEADERS or b"content-length" not in headers:
        return None
    cdef KnownHead head = KnownHead.__new__(KnownHead)
    cdef const char* text = PyBytes_AS_STRING(data)
    cdef const char* end = text + min(len(data), <Py_ssize_t>LONGEST_HEAD)
    cdef const char* at = line_end(text, end)
    cdef const char* value
    cdef Py_ssize_t line
    cdef bytes name
    head._names = list(headers)
    for line, name in enumerate(head._names):
        if at == NULL or name in UNUSUAL or end - at < len(name) + 3 or at[2 + len(name)] != c":":
            return None
        value = at + len(name) + 3
        at = line_end(value, end)
        if at == NULL:
            return None
        while value[0] == c" ":
            value += 1
        head._values[line] = Value(value - text, at - text, name not in FIXED)
        if name == b"content-length":
            head._length_line = line
    if end - at < 4 or memcmp(at, b"\r\n\r\n", 4):
        return None
    head.method, head.url, head._headers, head._text = method, url, headers, text[:at + 4 - text]
    return head


cdef inline const char* line_end(const char* at, const char* end) noexcept:
    """Where the line's CRLF is, or NULL."""
    cdef const char* found = <const char*>memchr(at, c"\n", end - at)
    return found - 1 if found != NULL and found > at and (found - 1)[0] == c"\r" else NULL


@cython.final
cdef class KnownHead:
    """A head that httptools has parsed."""

    cpdef dict match(self, bytes data, Py_ssize_t start):
        """The headers of the head at `start`, if all of that is there and only plain values differ from this one's.

        Nobody may change the headers, since the next request may be given the same ones.
        """
        if not 0 <= start < len(data):
            return None
        cdef const char* known = PyBytes_AS_STRING(self._text)
        cdef const char* first = PyBytes_AS_STRING(data) + start
        cdef const char* end = first + min(len(data) - start, <Py_ssize_t>LONGEST_HEAD)
        cdef const char* at = first
        cdef Py_ssize_t line, size, done = 0, body_bytes = -1
        cdef dict headers = self._headers
        cdef Value* value
        for line in range(len(self._names)):
            value = &self._values[line]
            if not starts_with(at, end, known + done, value.start - done):
                return None
            at, size, done = at + value.start - done, value.end - value.start, value.end
            if end - at <= size or not is_same_secret(at, known + value.start, size + 1):
                size = plain_value_size(at, end)
                if not size or not value.may_change:
                    return None
                if headers is self._headers:
                    headers = headers.copy()
                headers[self._names[line]] = at[:size]
            if line == self._length_line:
                body_bytes = number_in(at, size)
            at += size
        if body_bytes < 0 or not starts_with(at, end, b"\r\n\r\n", 4):
            return None
        self.head_bytes, self.body_bytes = at + 4 - first, body_bytes
        return headers


cdef inline bint starts_with(const char* at, const char* end, const char* expected, Py_ssize_t size) noexcept:
    return end - at >= size and not memcmp(at, expected, size)


cdef inline bint is_same_secret(const char* one, const char* other, Py_ssize_t size) noexcept:
    """It reads every byte. The known value may be an API key, and a proxy sends many callers' on one connection."""
    cdef Py_ssize_t at
    cdef char difference = 0
    for at in range(size):
        difference |= one[at] ^ other[at]
    return not difference


cdef inline Py_ssize_t plain_value_size(const char* start, const char* end) noexcept:
    """The length of the printable ASCII here, or 0 if that starts or ends with a space."""
    cdef const char* at = start
    while at < end and c" " <= at[0] <= c"~":
        at += 1
    return 0 if at == start or start[0] == c" " or (at - 1)[0] == c" " else at - start


cdef inline Py_ssize_t number_in(const char* digits, Py_ssize_t size) noexcept:
    """It is -1 unless these are a few digits."""
    cdef Py_ssize_t at, number = 0
    if not 0 < size <= MOST_DIGITS:
        return -1
    for at in range(size):
        if not c"0" <= digits[at] <= c"9":
            return -1
        number = 10 * number + digits[at] - c"0"
    return number


cpdef long long current_second() noexcept:
    """Since 1970."""
    return time(NULL)


cpdef bytes reply_bytes(bytes first_lines, Py_ssize_t size, str id, bytes lines, bytes ending, bytes body):
    """The parts end to end, with the lines for Content-Length and X-Request-Id after the first."""
    cdef char[20] digits
    cdef size_t first_digit = sizeof(digits), left = size
    while left or first_digit == sizeof(digits):
        first_digit -= 1
        digits[first_digit] = c"0" + left % 10
        left //= 10
    cdef Py_ssize_t id_size, digit_count = sizeof(digits) - first_digit
    cdef const char* id_text = PyUnicode_AsUTF8AndSize(id, &id_size)
    cdef bytes length_name = b"content-length: ", id_name = b"\r\nx-request-id: ", newline = b"\r\n"
    cdef Py_ssize_t total = len(first_lines) + len(length_name) + digit_count + len(id_name) + id_size + len(newline)
    cdef bytes reply = PyBytes_FromStringAndSize(NULL, total + len(lines) + len(ending) + len(body))
    cdef char* out = append(PyBytes_AS_STRING(reply), first_lines)
    out = append_chars(append(out, length_name), &digits[first_digit], digit_count)
    out = append_chars(append(out, id_name), id_text, id_size)
    append(append(append(append(out, newline), lines), ending), body)
    return reply


cdef inline char* append(char* out, bytes part) except NULL:
    return append_chars(out, PyBytes_AS_STRING(part), len(part))


cdef inline char* append_chars(char* out, const char* chars, Py_ssize_t size) noexcept:
    memcpy(out, chars, size)
    return out + size

"""Text that a template writes, part by part, within its render's limit."""

cimport cython

from tokenserve.errors import TextTooLong

from .meter cimport Meter, activate, current_meter, deactivate
from .slices cimport SLICE_CHARS, joined


cdef extern from "Python.h":
    int Py_EnterRecursiveCall(const char* where) except -1
    void Py_LeaveRecursiveCall()

# A short part takes many times its length in memory, so parts are joined whenever there are this many.
cdef Py_ssize_t PARTS_PER_CHUNK = 4096


@cython.final
@cython.no_gc
cdef class Output:
    """Stands in for the list in which Jinja collects the text of a macro or a block.

    All unfinished texts count against one limit, or a macro that calls itself could hold the limit at every level.
    """

    def __dealloc__(self):
        if self.meter is not None:
            self.meter._held -= self._chars

    def append(self, value):
        self.write(text_of(value))

    def extend(self, values):
        for value in values:
            self.write(text_of(value))

    cdef int write(self, str part) except -1:
        self._chars += len(part)
        self.meter._held += len(part)
        if self.meter._held > self.meter._ceiling:
            raise TextTooLong(limit=self.meter.max_chars)
        self._parts.append(part)
        if len(self._parts) == PARTS_PER_CHUNK:
            self._chunks = self._chunks or []
            self._chunks.append(joined(self._parts, self._chars - self._chars_in_chunks))
            self._chars_in_chunks = self._chars
            self._parts = []
        return 0

    cdef int write_repr(self, object value) except -1:
        """Writes what repr() gives. That builds a whole list's text in one step, however long it is."""
        cdef bint is_dict = type(value) is dict
        self.meter.tick()
        if type(value) is str and len(<str>value) > SLICE_CHARS:
            return self.write_quoted(value)
        if not is_dict and type(value) is not list:
            return self.write(repr(value))
        Py_EnterRecursiveCall(" while writing a list or a dict")
        try:
            self.write("{" if is_dict else "[")
            separator = ""
            for member in value:
                self.write(separator)
                self.write_repr(member)
                if is_dict:
                    self.write(": ")
                    self.write_repr(value[member])
                separator = ", "
            return self.write("}" if is_dict else "]")
        finally:
            Py_LeaveRecursiveCall()

    cdef int write_quoted(self, str text) except -1:
        """Writes what repr() gives for a long text."""
        cdef Py_ssize_t start = 0
        quote, other = ('"', "'") if "'" in text and '"' not in text else ("'", '"')
        self.write(quote)
        while start < len(text):
            self.meter.tick()
            # With the other quote in front, repr() chooses the same quote for each slice as for the whole.
            quoted = repr(other + text[start:start + SLICE_CHARS])
            self.write(quoted[2:len(quoted) - 1])
            start += SLICE_CHARS
        return self.write(quote)

    cdef str finish(self):
        cdef Py_ssize_t chars = self._chars
        self.meter._held -= chars
        self._chars = 0
        return joined(self._parts if self._chunks is None else self._chunks + self._parts, chars)


cdef Output new_output(Meter meter):
    cdef Output output = Output.__new__(Output)
    output.meter, output._parts = meter, []
    return output


def start_output():
    return new_output(current_meter())


cpdef str text_of(object value):
    """What str() gives."""
    if type(value) is str:
        return <str>value
    if type(value) is not list and type(value) is not dict:
        return str(value)
    cdef Output output = new_output(current_meter())
    output.write_repr(value)
    return output.finish()


def only_text(value, /):
    if not isinstance(value, str):
        raise TypeError(f"expected str instance, {type(value).__name__} found")
    return value


def concat(values):
    """Finishes an Output, or joins the texts of any other values, as the ~ operator does."""
    if type(values) is Output:
        return (<Output>values).finish()
    return join(values, "")


cpdef str join(values, str separator):
    cdef Output output = new_output(current_meter())
    cdef bint is_first = True
    for value in values:
        output.meter.tick()
        if not is_first and separator:
            output.write(separator)
        output.write(text_of(value))
        is_first = False
    return output.finish()


def collect(values, Meter meter not None):
    """Runs a template, which is a generator of `values`, under a meter. Returns the prompt."""
    # The prompt is counted apart from the texts on their way to it, and to the character.
    cdef Output prompt = new_output(Meter(meter.max_chars))
    prompt.meter._ceiling = meter.max_chars
    token = activate(meter)
    try:
        for value in values:
            prompt.write(text_of(value))
        return prompt.finish()
    finally:
        deactivate(token)


def gather(pieces, Meter meter not None):
    """Runs a format that is a generator of texts and ids under a meter. Returns them, without the empty texts."""
    cdef list gathered = []
    cdef Py_ssize_t chars = 0
    token = activate(meter)
    try:
        for piece in pieces:
            meter.tick()
            chars += len(piece) if isinstance(piece, str) else 1
            if chars > meter.max_chars:
                raise TextTooLong(limit=meter.max_chars)
            if piece != "":
                gathered.append(piece)
        return gathered
    finally:
        deactivate(token)

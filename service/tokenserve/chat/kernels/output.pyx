"""Text that a template writes, part by part, within its render's limit."""

cimport cython

from tokenserve.base.budget cimport SPARE_CHARS, Budget, activate, current_budget, deactivate
from tokenserve.base.text_buffer cimport SLICE_CHARS, TextBuffer

from tokenserve.errors import TextTooLong


cdef extern from "Python.h":
    int Py_EnterRecursiveCall(const char* where) except -1
    void Py_LeaveRecursiveCall()


@cython.final
@cython.no_gc
cdef class Output(TextBuffer):
    """Stands in for the list in which Jinja collects the text of a macro or a block."""

    def append(self, value):
        self.write(text_of(value))

    def extend(self, values):
        for value in values:
            self.write(text_of(value))

    cdef int write_repr(self, object value) except -1:
        """Writes what repr() gives. That builds a whole list's text in one step, however long it is."""
        cdef bint is_dict = type(value) is dict
        self.budget.tick()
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
            self.budget.tick()
            # With the other quote in front, repr() chooses the same quote for each slice as for the whole.
            quoted = repr(other + text[start:start + SLICE_CHARS])
            self.write(quoted[2:len(quoted) - 1])
            start += SLICE_CHARS
        return self.write(quote)


cpdef Output start_output():
    return Output.__new__(Output, current_budget())


cpdef str text_of(object value):
    """What str() gives."""
    if type(value) is str:
        return <str>value
    if type(value) is not list and type(value) is not dict:
        return str(value)
    cdef Output output = start_output()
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
    cdef Output output = start_output()
    cdef bint is_first = True
    for value in values:
        output.budget.tick()
        if not is_first and separator:
            output.write(separator)
        output.write(text_of(value))
        is_first = False
    return output.finish()


def collect(values, Budget budget not None):
    """Runs a template, which is a generator of `values`, under a budget. Returns the prompt."""
    # The prompt is counted apart from the texts on their way to it, and to the character, so it has no spare.
    cdef TextBuffer prompt = TextBuffer.__new__(TextBuffer, budget.renewed())
    prompt.budget.held_chars = SPARE_CHARS
    token = activate(budget)
    try:
        for value in values:
            prompt.write(text_of(value))
        return prompt.finish()
    finally:
        deactivate(token)


def gather(pieces, Budget budget not None):
    """Runs a format that is a generator of texts and ids under a budget. Returns them, without the empty texts."""
    cdef list gathered = []
    cdef Py_ssize_t chars = 0
    token = activate(budget)
    try:
        for piece in pieces:
            budget.tick()
            chars += len(piece) if isinstance(piece, str) else 1
            if chars > budget.max_bytes:
                raise TextTooLong(limit=budget.max_bytes)
            if piece != "":
                gathered.append(piece)
        return gathered
    finally:
        deactivate(token)

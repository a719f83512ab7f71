"""What every stage shares: the run's token arrays and its limits."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer

from ..base.memory cimport reserve
from ..base.utf8 cimport is_whitespace, read_char

from tokenserve.base.clock import Clock
from tokenserve.errors import CallerLeft, TextTooLong, TooManyTokens

# Positions are 32 bits wide.
MAX_TEXT_BYTES = (1 << 31) - 1

cdef enum:
    BYTE_LEVEL_SPACE = 0x120  # "Ġ", which is how a byte-level vocabulary spells a space.

cdef uint8_t never_stopped = 0


cdef class Budget:
    """Limits on tokens and on bytes of normalized text, which several calls share. Each call uses up its part.

    Threads may share a budget. If it has a clock, a call raises CallerLeft soon after that clock is stopped.
    """

    def __init__(self, size_t max_tokens, size_t max_bytes, clock=None):
        self.clock = self._search_clock = clock
        self.max_tokens = self.tokens_left = max_tokens
        self.max_bytes = self.bytes_left = min(max_bytes, <size_t>MAX_TEXT_BYTES)
        if clock is not None:
            PyObject_GetBuffer(clock.stopped, &self._stopped, PyBUF_SIMPLE)
            if self._stopped.len != 1:
                raise ValueError("a clock's flag must be one byte")

    def __dealloc__(self):
        PyBuffer_Release(&self._stopped)

    def search_clock(self):
        """The clock that searches are charged to. A budget that has none makes one, so its calls share a time limit."""
        if self._search_clock is None:
            self._search_clock = Clock()
        return self._search_clock

    def spend(self, size_t tokens):
        """Accounts for tokens that came from elsewhere, such as a cache or a template."""
        self.take(tokens, 0)

    cdef int take(self, size_t tokens, size_t size) except -1:
        # A run keeps within what was left when it began, but another thread may have spent that since.
        if size > self.bytes_left:
            raise TextTooLong(limit=self.max_bytes)
        if tokens > self.tokens_left:
            raise TooManyTokens(limit=self.max_tokens)
        self.tokens_left -= tokens
        self.bytes_left -= size
        return 0


cdef const uint8_t* stop_flag_of(Budget budget) noexcept:
    """The byte to give to check_stopped. It lives as long as the budget, which may be None."""
    if budget is None or budget._stopped.buf == NULL:
        return &never_stopped
    return <const uint8_t*>budget._stopped.buf


cdef class Stage:
    cdef int take(self, Run* run, const Text* text, const Span* pieces, size_t count) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int settle(self, Run* run) except -1 nogil:
        return self.next.settle(run)


cdef int grow_tokens(Run* run, size_t more) except -1 nogil:
    run.ids = <uint32_t*>reserve(&run.id_buffer, (run.count + more) * sizeof(uint32_t))
    cdef size_t room = run.id_buffer.capacity // sizeof(uint32_t)
    if run.tracking:
        run.spans = <Span*>reserve(&run.span_buffer, room * sizeof(Span))
    if run.trimming:
        run.margins = <Span*>reserve(&run.margin_buffer, room * sizeof(Span))
    run.room = room
    return 0


cdef int too_many_tokens(Run* run) except -1 nogil:
    with gil:
        raise TooManyTokens(limit=(<Budget>run.budget).max_tokens)


cdef int too_much_text(Run* run) except -1 nogil:
    with gil:
        raise TextTooLong(limit=MAX_TEXT_BYTES if run.budget == NULL else (<Budget>run.budget).max_bytes)


cdef int caller_left() except -1 nogil:
    with gil:
        raise CallerLeft


cdef Span margins_of(const uint8_t* token, size_t size) noexcept nogil:
    """How many spaces a token's spelling starts and ends with. For "ĠĠa " that is Span(2, 1)."""
    cdef Span margins = Span(0, 0)
    cdef bint leading = True
    cdef size_t at = 0
    cdef uint32_t code
    while at < size:
        at += read_char(token + at, &code)
        if code == BYTE_LEVEL_SPACE or is_whitespace(code):
            margins.start += leading
            margins.end += 1
        else:
            leading, margins.end = False, 0
    return margins

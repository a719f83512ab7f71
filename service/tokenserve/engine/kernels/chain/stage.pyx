"""What every stage shares: the run's token arrays and its limits."""

from ..base.memory cimport reserve
from ..base.utf8 cimport is_whitespace, read_char

from tokenserve.errors import TextTooLong, TooManyTokens

# Positions are 32 bits wide.
MAX_TEXT_BYTES = (1 << 31) - 1

cdef enum:
    BYTE_LEVEL_SPACE = 0x120  # "Ġ", which is how a byte-level vocabulary spells a space.


cdef class Budget:
    """Limits on tokens and on bytes of normalized text, which several calls share. Each call uses up its part."""

    def __init__(self, size_t max_tokens, size_t max_bytes, clock=None):
        self.clock = clock
        self.max_tokens = self.tokens_left = max_tokens
        self.max_bytes = self.bytes_left = min(max_bytes, MAX_TEXT_BYTES)

    def spend(self, size_t tokens):
        """Accounts for tokens that came from elsewhere, such as a cache or a template."""
        if tokens > self.tokens_left:
            raise TooManyTokens(limit=self.max_tokens)
        self.tokens_left -= tokens


cdef class Stage:
    cdef int take(self, Run* run, const Text* text, const Span* pieces, size_t count) except -1 nogil:
        with gil:
            raise NotImplementedError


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

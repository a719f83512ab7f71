"""What every stage shares: the run's token arrays and its limits."""

from tokenserve.base.budget cimport MAX_TEXT_BYTES

from ..base.memory cimport reserve
from ..base.utf8 cimport is_whitespace, read_char

from tokenserve.errors import CallerLeft, TextTooLong, TooManyTokens

cdef enum:
    BYTE_LEVEL_SPACE = 0x120  # "Ġ", which is how a byte-level vocabulary spells a space.

cdef uint8_t never_stopped = 0


cdef const uint8_t* stop_flag_of(Budget budget) noexcept:
    """The byte to give to check_stopped. It lives as long as the budget, which may be None."""
    return &never_stopped if budget is None else budget.stopped


cdef class Stage:
    cdef int take(self, Run* run, const Text* text, const Span* pieces, size_t count) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int encode_pending(self, Run* run) except -1 nogil:
        return self.next.encode_pending(run)


cdef int grow_tokens(Run* run, size_t more) except -1 nogil:
    run.ids = <uint32_t*>reserve(&run.id_buffer, (run.count + more) * sizeof(uint32_t))
    cdef size_t room = run.id_buffer.capacity // sizeof(uint32_t)
    if run.tracking:
        run.spans = <Span*>reserve(&run.span_buffer, room * sizeof(Span))
    if run.trimming:
        run.margins = <Span*>reserve(&run.margin_buffer, room * sizeof(Span))
    if run.numbering:
        run.word_ids = <uint32_t*>reserve(&run.word_buffer, room * sizeof(uint32_t))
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

from libc.stdint cimport uint8_t

from tokenserve.base.string_views cimport String

from .chain.stage cimport Span

cdef enum Unit:
    CHAR
    BYTE
    UTF16

cdef int convert_spans(
    const String* text, Span* spans, size_t count, Unit source, Unit wanted, const uint8_t* stopped
) except -1 nogil
cdef int trim_spans(
    Span* spans, const Span* margins, size_t count, bint spares_first_space, bint are_first, const uint8_t* stopped
) except -1 nogil

from ..chain.stage cimport Outbox, Run, Span, Stage, Text


cdef class Splitter(Stage):
    cdef int split(self, Run* run, const Text* text, Span piece, Outbox* out) except -1 nogil

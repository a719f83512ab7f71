from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

from ..base.memory cimport copy_padded
from ..chain.stage cimport Run, Span, Stage, Text, Workspace, check_stopped, origin_of

ctypedef struct Draft:  # Text being written into a stage's workspace.
    uint8_t* data
    Span* origin        # NULL unless the run is tracking.
    size_t size, room
    Run* run
    Workspace* workspace


cdef class Rewriter(Stage):
    cdef int rewrite(self, const Text* text, Span piece, Draft* draft) except -1 nogil


cdef int grow_draft(Draft* draft, size_t more) except -1 nogil
cdef int resolve_changes(Draft* draft, size_t start, const Text* text, Span source) except -1 nogil


cdef inline int make_room(Draft* draft, size_t more) except -1 nogil:
    return grow_draft(draft, more) if draft.size + more > draft.room else 0


cdef inline int write(Draft* draft, const uint8_t* data, size_t size, Span origin) except -1 nogil:
    """Appends new text, all of which has one origin."""
    cdef size_t at
    make_room(draft, size)
    memcpy(draft.data + draft.size, data, size)
    if draft.origin != NULL:
        for at in range(size):
            draft.origin[draft.size + at] = origin
    draft.size += size
    return 0


cdef inline int keep(Draft* draft, const Text* text, size_t start, size_t end) except -1 nogil:
    """Appends a part of the source text unchanged, with the origins that it has."""
    cdef size_t at
    make_room(draft, end - start)
    copy_padded(draft.data + draft.size, text.data + start, end - start)
    if draft.origin != NULL:
        for at in range(start, end):
            check_stopped(draft.run.stopped)
            draft.origin[draft.size + at - start] = origin_of(text, at)
    draft.size += end - start
    return 0


cdef inline int32_t* change_at(Draft* draft, size_t at) noexcept nogil:
    """Where to note the "change" of the character at `at`. It borrows the origin's place until resolve_changes runs."""
    return <int32_t*>&draft.origin[at].start

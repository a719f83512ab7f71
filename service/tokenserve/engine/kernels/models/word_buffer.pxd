from libc.stdint cimport uint8_t, uint32_t

from ..base.memory cimport PADDING
from ..chain.stage cimport BATCH_ROOM, Run, Span, Stage
from .word_encoder cimport WordEncoder

cdef enum:
    PENDING_BYTES = 8192

# The words of some rows, waiting for the model. After the rows "a b" and "c", with 40 ids from earlier rows:
#
#     data       a bc
#     words      "a", " b", "c"
#     offsets    ... 40 | 2 3        From `encoded_rows` on, a row's end is an index in `words` and not yet in the ids.
ctypedef struct PendingWords:
    uint32_t* offsets
    size_t encoded_rows, rows, count, size
    Span[BATCH_ROOM] words
    uint8_t[PENDING_BYTES + PADDING] data


cdef class WordBuffer(Stage):
    cdef WordEncoder model


cdef inline void end_row(PendingWords* pending) noexcept nogil:
    pending.rows += 1
    pending.offsets[pending.rows] = pending.count

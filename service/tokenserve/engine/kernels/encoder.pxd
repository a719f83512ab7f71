cimport cython
from libc.stdint cimport uint8_t, uint32_t

from tokenserve.base.budget cimport Budget
from tokenserve.base.string_views cimport String

from .base.memory cimport PADDING, Buffer
from .chain.stage cimport BATCH_ROOM, Run, Span, Stage
from .models.word_encoder cimport WordEncoder

cdef enum:
    RELEASE_GIL_FROM = 1024  # Text with fewer characters is encoded in less time than it takes to get the GIL back.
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


@cython.final
cdef class RunMemory:
    cdef Run run
    cdef Buffer input
    cdef object cache, budget, allowed  # These keep alive what the run points to.
    cdef void release_over(self, size_t size, size_t stages) noexcept


@cython.final
cdef class Encoder:
    cdef Stage first
    cdef WordEncoder model
    cdef size_t stages
    cdef dict special_places
    cdef bint always_tracks
    cdef readonly bint uses_regex

    # Each `start` needs its `finish`. Between them, the memory belongs to one thread.
    cdef RunMemory start(self, object parse_special, Budget budget, object sampling)
    cdef int allow(self, RunMemory memory, object parse_special) except -1
    cdef int finish(self, RunMemory memory) except -1
    cdef int process(self, RunMemory memory, str text, Budget budget) except -1

    # Appends a text's tokens to the run, and returns the most bytes that the text had at any stage.
    cdef Py_ssize_t run_stages(self, Run* run, Buffer* buffer, const String* string) except -1 nogil

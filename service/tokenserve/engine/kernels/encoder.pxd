cimport cython

from tokenserve.base.budget cimport Budget
from tokenserve.base.string_views cimport String

from .base.memory cimport Buffer
from .chain.stage cimport Run, Stage
from .models.word_encoder cimport WordEncoder


@cython.final
cdef class RunMemory:
    cdef Run run
    cdef Buffer input
    cdef object cache, budget  # These keep alive what the run points to.
    cdef void release_over(self, size_t size, size_t stages) noexcept


@cython.final
cdef class Encoder:
    cdef Stage first
    cdef WordEncoder model
    cdef size_t stages
    cdef bint always_tracks
    cdef readonly bint uses_regex

    # Each `start` needs its `finish`. Between them, the memory belongs to one thread.
    cdef RunMemory start(self, bint parse_special, Budget budget, object sampling)
    cdef int finish(self, RunMemory memory) except -1
    cdef int process(self, RunMemory memory, str text, Budget budget) except -1

    # Appends a text's tokens to the run, and returns the most bytes that the text had at any stage.
    cdef Py_ssize_t run_stages(self, Run* run, Buffer* buffer, const String* string) except -1 nogil

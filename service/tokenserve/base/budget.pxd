cimport cython
from libc.stdint cimport uint8_t

cdef enum:
    MAX_TEXT_BYTES = 0x7FFFFFFF  # The engine's positions are 32 bits wide.
    # A template may build a little more than it writes, such as a text that it then trims.
    SPARE_CHARS = 1 << 16


@cython.final
@cython.no_gc
cdef class Budget:
    # Everything here is guarded by the GIL, except the byte that `stopped` points to.
    cdef readonly Py_ssize_t max_tokens, max_bytes
    cdef Py_ssize_t tokens_left, bytes_left  # What the engine may still use.
    cdef Py_ssize_t held_chars  # The characters in all unfinished TextBuffers.
    cdef Py_ssize_t _charged
    cdef public Py_ssize_t json_values, image_reads  # Totals whose limits are kept by the code that adds to them.
    cdef bint _is_timed
    cdef unsigned int _ticks
    cdef double _next_check  # When the CPU time is next read, on the monotonic clock. It is 0 until that is first read.

    cdef Budget _original  # The budget that this one was renewed from, or None. It alone keeps the next three fields.
    cdef uint8_t _stop_flag
    cdef double _started  # Negative until the clock starts.
    cdef double _search_overrun
    cdef uint8_t* stopped  # The original's stop flag. Kernels read it without the GIL.

    cpdef Budget renewed(self, Py_ssize_t max_tokens=*, Py_ssize_t max_bytes=*, bint timed=*)
    cdef int take(self, Py_ssize_t tokens, Py_ssize_t size) except -1
    cpdef int allow(self, Py_ssize_t chars) except -1
    cpdef int checkpoint(self) except -1
    cpdef int tick(self) except -1
    cdef int _check_when_due(self) except -1


cpdef Budget current_budget()
cdef object activate(Budget budget)
cdef int deactivate(object token) except -1

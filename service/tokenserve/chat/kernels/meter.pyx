"""Keeps track of the size and the time of one render, cheaply enough to be asked at every step."""

from cpython.contextvars cimport PyContextVar_New, PyContextVar_Reset, PyContextVar_Set, get_value
from cpython.pyport cimport PY_SSIZE_T_MAX
from cpython.time cimport monotonic

from tokenserve.errors import TextTooLong

# A template may build a little more than it writes, such as a text that it then trims.
cdef Py_ssize_t SPARE_CHARS = 1 << 16
cdef unsigned int TICKS_PER_CLOCK_READING = 8
cdef double SECONDS_PER_CHECK = 0.002

# Jinja has no way to hand a value to every operator and filter, so they find their render's meter here.
cdef object active = PyContextVar_New("meter", NULL)


cdef class Meter:
    """A subclass says in `check_time` how long a render may take."""

    def __init__(self, max_chars):
        self.max_chars = min(max_chars, PY_SSIZE_T_MAX // 4)
        self._ceiling = self.max_chars + SPARE_CHARS

    def check_time(self):
        pass

    cpdef int tick(self) except -1:
        """Marks one step of a loop, and calls `check_time` every few milliseconds.

        Reading CPU time is a system call, and reading the wall clock is not, so the wall clock says when to check.
        The check is Python code, which also gives other threads their turn at the GIL.
        """
        self._ticks += 1
        if self._ticks % TICKS_PER_CLOCK_READING:
            return 0
        cdef double now = monotonic()
        if now >= self._next_check:
            if self._next_check:
                self.check_time()
                now = monotonic()
            self._next_check = now + SECONDS_PER_CHECK
        return 0

    cpdef int allow(self, Py_ssize_t chars) except -1:
        """Raises TextTooLong if a text of this length should not be built."""
        if chars > self._ceiling:
            raise TextTooLong(limit=self.max_chars)
        return 0


cpdef Meter current_meter():
    """The meter of the render that this thread is in.

    Jinja works out constant expressions when it compiles, outside any render. Those get a meter that refuses long
    texts, upon which Jinja leaves the expression for later.
    """
    meter = get_value(active)
    return Meter(0) if meter is None else meter


cdef object activate(Meter meter):
    return PyContextVar_Set(active, meter)


cdef int deactivate(object token) except -1:
    return PyContextVar_Reset(active, token)


def tick():
    current_meter().tick()

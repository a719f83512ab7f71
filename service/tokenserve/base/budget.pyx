"""The limits on one request's work, and the flag that stops it."""

cimport cython
from cpython.contextvars cimport PyContextVar_New, PyContextVar_Reset, PyContextVar_Set, get_value
from cpython.pyport cimport PY_SSIZE_T_MAX
from cpython.time cimport monotonic
from libc.stdint cimport uint8_t

import heapq
from itertools import islice

from tokenserve.base.clock import cpu_seconds
from tokenserve.base.gil import offer_gil, slices_of
from tokenserve.errors import CallerLeft, LimitExceeded, TextTooLong, TooManyTokens


cdef extern from *:
    void store_atomically "__atomic_store_n"(uint8_t* address, int value, int order)
    const int RELAXED "__ATOMIC_RELAXED"

UNLIMITED = PY_SSIZE_T_MAX
LARGEST_TEXT = MAX_TEXT_BYTES
MAX_SECONDS = 10

cdef unsigned int TICKS_PER_CLOCK_READING = 8
cdef double SECONDS_PER_CHECK = 0.002
cdef Py_ssize_t BATCH_ITEMS = 1024  # One call into C over this many items is short.

# Jinja has no way to hand a value to every operator and filter, so they find their render's budget here.
cdef object active = PyContextVar_New("budget", NULL)


@cython.final
@cython.no_gc
cdef class Budget:
    """What one request may use. The engine, the chat formats and billing are all given it, or a renewal of it.

        tokens   The engine takes the ids that it returns from `max_tokens`.
        text     The text that the engine reads, the text that a render builds (`allow`), and the work of counting a
                 request (`charge`) are counted apart. Each may come to `max_bytes`.
        time     Loops call `tick`, which lets other threads run, and refuses to go on after MAX_SECONDS of CPU time.
        stop     After `stop`, which any thread may call, the work soon raises CallerLeft.

    Threads may share a budget's tokens and text. Its clock belongs to one thread.
    """

    def __cinit__(self, Py_ssize_t max_tokens=PY_SSIZE_T_MAX, Py_ssize_t max_bytes=PY_SSIZE_T_MAX):
        self.max_tokens = self.tokens_left = max_tokens
        self.max_bytes = self.bytes_left = min(max_bytes, <Py_ssize_t>MAX_TEXT_BYTES)
        self.stopped, self._started, self._is_timed = &self._stop_flag, -1, True

    cpdef Budget renewed(self, Py_ssize_t max_tokens=-1, Py_ssize_t max_bytes=-1, bint timed=True):
        """A budget with nothing yet spent, for more work of the same request. It shares the clock and the stop flag.

        A limit that is left out stays as it is. With `timed` off, MAX_SECONDS does not apply.
        """
        cdef Budget budget = Budget.__new__(Budget)
        budget.max_tokens = budget.tokens_left = self.max_tokens if max_tokens < 0 else max_tokens
        max_bytes = self.max_bytes if max_bytes < 0 else min(max_bytes, <Py_ssize_t>MAX_TEXT_BYTES)
        budget.max_bytes = budget.bytes_left = max_bytes
        budget._original, budget.stopped = original_of(self), self.stopped
        budget._is_timed = timed and self._is_timed
        return budget

    def spend(self, Py_ssize_t tokens):
        """Accounts for tokens that came from elsewhere, such as a cache or a post-processor."""
        self.take(tokens, 0)

    cdef int take(self, Py_ssize_t tokens, Py_ssize_t size) except -1:
        # The engine keeps within what was left when it began, but another thread may have spent that since.
        if size > self.bytes_left:
            raise TextTooLong(limit=self.max_bytes)
        if tokens > self.tokens_left:
            raise TooManyTokens(limit=self.max_tokens)
        self.tokens_left -= tokens
        self.bytes_left -= size
        return 0

    cpdef int allow(self, Py_ssize_t chars) except -1:
        """Raises TextTooLong if a text of this length should not be built."""
        if chars - SPARE_CHARS > self.max_bytes:
            raise TextTooLong(limit=self.max_bytes)
        return 0

    def charge(self, Py_ssize_t size):
        """Accounts for work that takes about as long as tokenizing this many bytes."""
        self._charged += size
        if self._charged > self.max_bytes:
            raise TextTooLong(limit=self.max_bytes)

    @property
    def search_overrun(self):
        """The seconds that the request's split patterns have taken beyond what their texts allow."""
        return original_of(self)._search_overrun

    @search_overrun.setter
    def search_overrun(self, double seconds):
        original_of(self)._search_overrun = seconds

    def stop(self):
        store_atomically(self.stopped, 1, RELAXED)

    cpdef int checkpoint(self) except -1:
        """Lets other threads run, and raises CallerLeft after `stop`. Unlike `tick`, it sets no limit on time."""
        offer_gil()
        if self.stopped[0]:
            raise CallerLeft
        return 0

    def start_clock(self):
        """Counts this thread's CPU time from now. Otherwise it counts from the first time that `tick` reads it."""
        original_of(self)._started = cpu_seconds()

    cpdef int tick(self) except -1:
        """Marks one turn of a loop. It is cheap enough for every turn."""
        self._ticks += 1
        return 0 if self._ticks % TICKS_PER_CLOCK_READING else self._check_when_due()

    cdef int _check_when_due(self) except -1:
        """Reading CPU time is a system call, and reading the wall clock is not, so the wall clock says when to."""
        if self.stopped[0]:
            raise CallerLeft
        if monotonic() < self._next_check:
            return 0
        cdef double seconds
        if self._next_check:
            offer_gil()
            original, seconds = original_of(self), cpu_seconds()
            if original._started < 0:
                original._started = seconds
            if self._is_timed and seconds - original._started > MAX_SECONDS:
                raise LimitExceeded(f"the chat takes over {MAX_SECONDS} seconds to render", limit=MAX_SECONDS)
        self._next_check = monotonic() + SECONDS_PER_CHECK
        return 0

    def paced(self, items):
        """The same items. Other threads can run during a long collection, even while C code consumes it."""
        if len(items) > BATCH_ITEMS:
            return ticking(self, items)
        self.tick()
        return items

    def in_order(self, keys):
        """The keys sorted. One call of `sorted` for a million of them would hold the GIL for a second."""
        if len(keys) <= BATCH_ITEMS:
            return self.paced(sorted(keys))
        remaining, runs = ticking(self, keys), []
        while run := sorted(islice(remaining, BATCH_ITEMS)):
            runs.append(run)
        return ticking(self, heapq.merge(*runs))

    def slices(self, text, Py_ssize_t size=1 << 18):
        """A text in pieces that are short enough to hand to C code."""
        return (text,) if len(text) <= size else timed_slices(self, text, size)


cdef inline Budget original_of(Budget budget):
    return budget if budget._original is None else budget._original


def ticking(Budget budget, items):
    for item in items:
        budget.tick()
        yield item


def timed_slices(Budget budget, text, size):
    for part in slices_of(text, size):
        budget._check_when_due()
        yield part


cpdef Budget current_budget():
    """The budget of the render that this thread is in.

    Jinja works out constant expressions when it compiles, outside any render. Those get a budget that refuses long
    texts, upon which Jinja leaves the expression for later.
    """
    budget = get_value(active)
    return Budget(0, 0) if budget is None else budget


cdef object activate(Budget budget):
    return PyContextVar_Set(active, budget)


cdef int deactivate(object token) except -1:
    return PyContextVar_Reset(active, token)


def tick():
    current_budget().tick()

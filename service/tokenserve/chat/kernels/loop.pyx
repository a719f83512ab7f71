"""A template's for loop."""

cimport cython

from tokenserve.base.budget cimport Budget, current_budget

from .sandbox cimport undefined

ATTRIBUTES = frozenset(["index0", "index", "revindex0", "revindex", "first", "last", "length", "previtem", "nextitem"])
cdef object NOTHING = object()


@cython.final
cdef class Loop:
    """Iterates under the render's budget, and has the ATTRIBUTES of Jinja's `loop` variable.

    Templates read those attributes and never hold the object itself. Like Jinja's, it looks ahead only when asked to,
    since the next item of a lazy filter may be an error.
    """

    cdef Budget _budget
    cdef object _items, _iterator, _previous, _current, _next
    cdef Py_ssize_t _length  # It is -1 until it is asked for.
    cdef readonly Py_ssize_t index0

    def __cinit__(self, items):
        self._budget, self._items, self._iterator = current_budget(), items, iter(items)
        self._next, self._length, self.index0 = NOTHING, -1, -1

    def __iter__(self):
        return self

    def __next__(self):
        self._budget.tick()
        if self._peek() is NOTHING:
            raise StopIteration
        self._previous, self._current, self._next = self._current, self._next, NOTHING
        self.index0 += 1
        return self._current

    cdef object _peek(self):
        if self._next is NOTHING:
            self._next = next(self._iterator, NOTHING)
        return self._next

    @property
    def length(self):
        if self._length < 0:
            try:
                self._length = len(self._items)
            except TypeError:
                rest = list(self._iterator)
                self._iterator = iter(rest)
                self._length = self.index0 + 1 + (self._next is not NOTHING) + len(rest)
        return self._length

    @property
    def index(self):
        return self.index0 + 1

    @property
    def revindex0(self):
        return self.length - self.index0 - 1

    @property
    def revindex(self):
        return self.length - self.index0

    @property
    def first(self):
        return self.index0 == 0

    @property
    def last(self):
        return self._peek() is NOTHING

    @property
    def previtem(self):
        return self._previous if self.index0 else undefined("there is no previous item")

    @property
    def nextitem(self):
        return undefined("there is no next item") if self._peek() is NOTHING else self._next

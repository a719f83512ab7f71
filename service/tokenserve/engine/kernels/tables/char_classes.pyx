"""A flat table with a class number for every code point."""

from ..base.utf8 cimport CODE_POINTS


cdef class CharClasses:
    """Gives each code point a number, from (edges, number) pairs. Edges are start, stop, start, stop... of ranges.

    CharClasses([((48, 58), 1)]) gives 1 to the ASCII digits and 0 to all else. Where sets overlap, the later one wins.
    """

    def __init__(self, classes):
        cdef size_t start, stop, code
        cdef uint16_t number
        self._pages = Pages(2 * CODE_POINTS)
        self.of = <uint16_t*>self._pages.data
        for edges, number in classes:
            self.highest = max(self.highest, number)
            for start, stop in zip(edges[::2], edges[1::2]):
                for code in range(start, min(stop, <size_t>CODE_POINTS)):
                    self.of[code] = number

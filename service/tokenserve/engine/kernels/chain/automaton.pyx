"""Runs a pattern's automaton, in time that is linear in the text.

An attempt at a match may read far past the match's end before it dies, as `a*b|a` does on a run of a's. To keep that
from being repeated, a long attempt notes its state at regular checkpoints. If a later attempt comes to one in the same
state, it stops: had there been a match from there on, the search would already be past this point.
"""

from cpython cimport array
from libc.stdint cimport SIZE_MAX, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from ..base.byte_sets cimport ByteSet, fill_with_starts, next_member
from ..base.memory cimport checked_array, reserve
from ..base.utf8 cimport char_at, char_start, read_char
from ..tables.char_classes cimport CharClasses
from .matchers cimport Matcher, Search
from .stage cimport Span, check_stopped

cdef size_t NO_MATCH = SIZE_MAX

cdef enum:
    LEAST_SPACING_BITS = 5


cdef class AutomatonMatcher(Matcher):
    # The table has a row for each state, with a cell for each class and a last one for the end of the text.
    #
    #     A cell:   31                             1   0
    #              [ where the next state's row starts | a match ends before this character ]
    #
    # The row at 0 is the dead state's.
    cdef array.array table, starts
    cdef CharClasses classes
    cdef ByteSet first_bytes
    cdef size_t columns, checkpoint_bytes, spacing_bits
    cdef bint looks_behind

    def __init__(self, CharClasses classes not None, starts, targets, accepts, first_chars):
        """`starts` has the first state for each class before a match, and `first_chars` those that can begin one.

        `targets` and `accepts` have each cell's next state and its flag. State 0 is dead.
        """
        cdef size_t states
        self.classes, self.columns, self.looks_behind = classes, len(starts), len(set(starts)) > 1
        states = len(targets) // self.columns
        if max(*starts, *targets) >= states:
            raise ValueError("a state has no row")
        if classes.highest >= self.columns:
            raise ValueError("a class has no column")
        cells = [target * self.columns << 1 | bool(flag) for target, flag in zip(targets, accepts, strict=True)]
        self.table, self.starts = checked_array(cells, "I"), checked_array([s * self.columns for s in starts], "I")
        fill_with_starts(&self.first_bytes, first_chars)
        can_be_empty = any([any(accepts[start * self.columns:(start + 1) * self.columns]) for start in set(starts)])
        self.first_chars = None if can_be_empty else first_chars
        # A checkpoint has a bit for each state. They are far enough apart to take no more memory than the text does.
        self.checkpoint_bytes = (states + 7) // 8
        self.spacing_bits = max(LEAST_SPACING_BITS, (<object>self.checkpoint_bytes).bit_length())

    cdef int begin(self, Search* search) except -1 nogil:
        search.last_end, search.has_checkpoints = NO_MATCH, False
        return 0

    cdef bint advance(self, Search* search, Span* match) except -1 nogil:
        cdef size_t end, start = search.at
        while start <= search.end:
            start = next_member(&self.first_bytes, search.data, start, search.end)
            end = self.attempt(search, start)
            # The references step past an empty match, and ignore one that comes right after another match.
            if end != NO_MATCH and end != search.last_end:
                match[0] = Span(start, end)
                search.at, search.last_end = max(end, start + 1), end
                return True
            check_stopped(search.run.stopped)
            start += 1
        return False

    cdef inline size_t attempt(self, Search* search, size_t start) except? 0 nogil:
        """Where the match that starts here ends, or NO_MATCH."""
        cdef const uint32_t* table = self.table.data.as_uints
        cdef const uint16_t* class_of = self.classes.of
        cdef const uint8_t* data = search.data
        cdef size_t size, stop, at = start, end = NO_MATCH, edge = self.columns - 1
        cdef size_t checkpoint = (start >> self.spacing_bits) + 2  # Ordinary words never reach it.
        cdef uint32_t code, cell, row = self.starts.data.as_uints[edge]
        if self.looks_behind and start > search.start:
            row = self.starts.data.as_uints[class_of[char_at(data + char_start(data, start - 1))]]
        while True:
            stop = min(checkpoint << self.spacing_bits, search.end)
            while at < stop:
                size = read_char(data + at, &code)
                cell = table[row + class_of[code]]
                if cell & 1:
                    end = at
                row = cell >> 1
                if not row:
                    return end
                at += size
            if at >= search.end:
                return search.end if table[row + edge] & 1 else end
            if self.was_here(search, checkpoint, row // self.columns):
                return end
            checkpoint += 1

    cdef bint was_here(self, Search* search, size_t checkpoint, size_t state) except -1 nogil:
        """Notes that an attempt has passed the checkpoint in this state, and says whether one did so before."""
        cdef size_t first = search.start >> self.spacing_bits, last = search.end >> self.spacing_bits
        cdef size_t size = (last - first + 1) * self.checkpoint_bytes
        check_stopped(search.run.stopped)
        if not search.has_checkpoints:
            memset(reserve(search.scratch, size), 0, size)
            search.has_checkpoints = True
        cdef uint8_t* noted = <uint8_t*>search.scratch.data + (checkpoint - first) * self.checkpoint_bytes + state // 8
        cdef uint8_t bit = 1 << state % 8
        cdef bint was_noted = noted[0] & bit != 0
        noted[0] |= bit
        return was_noted

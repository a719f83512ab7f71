"""Cuts at a pattern's matches in one pass, with no branch at the end of a word, which the CPU could not predict.

Nearly always, an attempt at a match dies at the very character where its match ends. So the table goes straight on
into the next attempt, and flags the place. Where the match ended earlier, as when `\\s+(?!\\S)` gives back its last
space, the table is stuck, and the ordinary matcher takes over until it has passed that character.
"""

from cpython cimport array
from libc.stdint cimport uint8_t, uint16_t, uint32_t

from ..base.memory cimport checked_array
from ..base.utf8 cimport read_char
from ..chain.matchers cimport Matcher, Search, new_search
from ..chain.stage cimport BATCH, STRIDE, OutQueue, Run, Span, Text, check_stopped, flush, send
from ..tables.char_classes cimport CharClasses
from .splitters cimport Splitter, replaced_if

cdef enum:
    # A cell:   31                             3   2       1        0
    #          [ where the next state's row starts | stuck | starts | ends ]
    # The flags are about the point before the character.
    ENDS = 1
    STARTS = 2
    STUCK = 4
    FLAG_BITS = 3

ENDS_MATCH, STARTS_ATTEMPT, IS_STUCK = ENDS, STARTS, STUCK

ctypedef struct Place:
    size_t gap    # Where the last match ended.
    size_t start  # Where the current attempt started.
    size_t at
    uint32_t row  # The row at 0 is the one between attempts.


cdef class StreamSplitter(Splitter):
    cdef Matcher matcher
    cdef CharClasses classes
    cdef array.array table
    cdef size_t edge
    cdef bint keeps_gaps

    def __init__(self, Matcher matcher not None, CharClasses classes not None, rows, bint keeps_gaps):
        """Each row has the next state and the flags for each class, and then for the end of the text."""
        self.matcher, self.classes, self.keeps_gaps, self.edge = matcher, classes, keeps_gaps, len(rows[0]) - 1
        cells = [cell for row in rows for cell in row]
        if classes.highest > self.edge or {*map(len, rows)} != {self.edge + 1} or max(cells)[0] >= len(rows):
            raise ValueError("the table is not whole")
        self.table = checked_array([state * (self.edge + 1) << FLAG_BITS | flags for state, flags in cells], "I")
        if keeps_gaps:
            self.pass_pieces_without(matcher.first_chars)

    cdef int split(self, Run* run, const Text* text, Span piece, OutQueue* out) except -1 nogil:
        cdef Search search = new_search(run, text.data, piece, &run.workspaces[self.slot].scratch)
        cdef Place place = Place(piece.start, piece.start, piece.start, 0)
        cdef uint32_t cell
        self.matcher.begin(&search)
        while True:
            cell = self.stream(text.data, min(place.at + STRIDE, search.end), &place, out)
            if out.count >= BATCH:
                flush(self, run, text, out)
            if place.at >= search.end:
                cell = self.table.data.as_uints[place.row + self.edge]
                if not cell & STUCK:
                    break
            check_stopped(run.stopped)
            if cell & STUCK:
                self.catch_up(run, text, &search, &place, out)
        if cell & ENDS:
            return self.send_match(run, text, out, place.gap, Span(place.start, piece.end))
        return send(self, run, text, out, place.gap, piece.end) if self.keeps_gaps else 0

    cdef inline uint32_t stream(self, const uint8_t* data, size_t stop, Place* place, OutQueue* out) noexcept nogil:
        """Reads until `stop`, a full queue or a stuck cell, and returns the last cell."""
        cdef const uint32_t* table = self.table.data.as_uints
        cdef const uint16_t* class_of = self.classes.of
        cdef size_t size, ends, gap = place.gap, start = place.start, at = place.at, count = out.count
        cdef size_t keeps_gaps = self.keeps_gaps
        cdef uint32_t code, cell = 0, row = place.row
        while at < stop and count < BATCH:
            size = read_char(data + at, &code)
            cell = table[row + class_of[code]]
            if cell & STUCK:
                break
            # The gap and the match so far are written at every character, but counted only where a match ends.
            ends = cell & ENDS
            out.pieces[count] = Span(gap, start)
            count += ends & keeps_gaps & (start != gap)
            out.pieces[count] = Span(start, at)
            count += ends
            gap, start = replaced_if(ends, gap, at), replaced_if(cell >> 1 & 1, start, at)
            row, at = cell >> FLAG_BITS, at + size
        place[0], out.count = Place(gap, start, at, row), count
        return cell

    cdef int catch_up(self, Run* run, const Text* text, Search* search, Place* place, OutQueue* out) except -1 nogil:
        """Matches in the ordinary way, from the attempt's start to past where it got stuck."""
        cdef Span match
        search.at = place.start
        while place.gap < place.at:
            if not self.matcher.advance(search, &match):
                place[0] = Place(place.gap, search.end, search.end, 0)
                return 0
            self.send_match(run, text, out, place.gap, match)
            place.gap = match.end
        place[0] = Place(place.gap, place.gap, place.gap, 0)
        return 0

    cdef inline int send_match(self, Run* run, const Text* text, OutQueue* out, size_t gap, Span match) except -1 nogil:
        if self.keeps_gaps:
            send(self, run, text, out, gap, match.start)
        return send(self, run, text, out, match.start, match.end)

"""Stages that cut pieces into smaller ones without changing the text."""

from libc.stdint cimport uint32_t, uint64_t

from ..base.byte_sets cimport ByteSet, fill_set, fill_with_starts, member_mask, next_member
from ..base.native cimport bits_below, load32, lowest_bit, without_lowest_bit
from ..base.utf8 cimport char_size, read_char
from ..chain.matchers cimport Matcher, Search, new_search
from ..chain.stage cimport OutQueue, Run, Span, Stage, Text, check_stopped, flush, send
from ..tables.char_classes cimport CharClasses

cdef enum Behavior:
    REMOVED
    ISOLATED
    CONTIGUOUS
    MERGED_WITH_PREVIOUS
    MERGED_WITH_NEXT

BEHAVIORS = ("Removed", "Isolated", "Contiguous", "MergedWithPrevious", "MergedWithNext")

ctypedef struct Pending:  # The piece being built from neighbouring matches and gaps.
    size_t start, end
    bint delimiter


cdef class Splitter(Stage):
    cdef int take(self, Run* run, const Text* text, const Span* pieces, size_t count) except -1 nogil:
        cdef OutQueue out
        cdef size_t index, found = 0
        out.count = 0
        for index in range(count):
            # One search runs over as many pieces as it can, since they stand in order in one text.
            if self.passes_others and found <= pieces[index].start:
                found = next_member(&self.needed, text.data, pieces[index].start, pieces[count - 1].end)
            if found >= pieces[index].end:
                send(self, run, text, &out, pieces[index].start, pieces[index].end)
            else:
                self.split(run, text, pieces[index], &out)
        return flush(self, run, text, &out)

    cdef int pass_pieces_without(self, object edges) except -1:
        """Says that only a piece with one of these characters is ever cut. None says nothing."""
        self.passes_others = edges is not None
        return fill_with_starts(&self.needed, edges or ())

    cdef int split(self, Run* run, const Text* text, Span piece, OutQueue* out) except -1 nogil:
        return send(self, run, text, out, piece.start, piece.end)


cdef class MatchSplitter(Splitter):
    """Cuts at delimiters, which are the matches or, with `invert`, the text between them.

    The behavior says what becomes of a delimiter. Cutting "a--b" at "-" gives:

        Removed       a  b           MergedWithPrevious    a-  -  b
        Isolated      a  -  -  b     MergedWithNext        a  -  -b
        Contiguous    a  --  b
    """

    cdef Matcher matcher
    cdef Behavior behavior
    cdef bint invert

    def __init__(self, Matcher matcher not None, str behavior, bint invert):
        self.matcher, self.behavior, self.invert = matcher, BEHAVIORS.index(behavior), invert
        self.uses_regex = matcher.uses_regex
        if not (invert and self.behavior == REMOVED):
            self.pass_pieces_without(matcher.first_chars)

    cdef int split(self, Run* run, const Text* text, Span piece, OutQueue* out) except -1 nogil:
        cdef Search search = new_search(run, text.data, piece, &run.workspaces[self.slot].scratch)
        cdef Pending pending = Pending(piece.start, piece.start, False)
        cdef Span match
        self.matcher.begin(&search)
        while self.matcher.advance(&search, &match):
            check_stopped(run.stopped)
            if match.start > pending.end:
                self.extend(run, text, out, &pending, match.start, self.invert)
            self.extend(run, text, out, &pending, match.end, not self.invert)
        if piece.end > pending.end:
            self.extend(run, text, out, &pending, piece.end, self.invert)
        return send(self, run, text, out, pending.start, pending.end)

    cdef inline int extend(
        self, Run* run, const Text* text, OutQueue* out, Pending* pending, size_t end, bint delimiter
    ) except -1 nogil:
        """Adds the text up to `end` to the pending piece, or sends that piece on and starts another."""
        cdef bint joins = (
            self.behavior == CONTIGUOUS and delimiter == pending.delimiter
            or self.behavior == MERGED_WITH_PREVIOUS and delimiter and not pending.delimiter
            or self.behavior == MERGED_WITH_NEXT and pending.delimiter and not delimiter
        )
        if not joins:
            send(self, run, text, out, pending.start, pending.end)
            pending.start = end if self.behavior == REMOVED and delimiter else pending.end
        pending.end, pending.delimiter = end, delimiter
        return 0


cdef class MarkerSplitter(Splitter):
    """Starts a piece at each occurrence of one character."""

    cdef ByteSet starts
    cdef uint32_t marker, mask  # For "▁" (E2 96 81) they are 0x8196E2 and 0xFFFFFF, so one load compares all its bytes.

    def __init__(self, str marker not None):
        if len(marker) != 1:
            raise ValueError("a marker is one character")
        encoded = marker.encode()
        self.marker, self.mask = int.from_bytes(encoded, "little"), bits_below(8 * len(encoded))
        fill_set(&self.starts, encoded[:1])
        self.pass_pieces_without([ord(marker), ord(marker) + 1])

    cdef int split(self, Run* run, const Text* text, Span piece, OutQueue* out) except -1 nogil:
        cdef size_t at, start = piece.start, block = start + 1
        cdef uint64_t found
        while block < piece.end:
            found = member_mask(&self.starts, text.data + block, piece.end - block)
            while found:
                at, found = block + lowest_bit(found), without_lowest_bit(found)
                if load32(text.data + at) & self.mask == self.marker:
                    send(self, run, text, out, start, at)
                    start = at
            block += 64
        return send(self, run, text, out, start, piece.end)


cdef class ScriptSplitter(Splitter):
    """Cuts where the script changes. A character of class 0 joins the piece before it, or is dropped if none is."""

    cdef CharClasses scripts

    def __init__(self, CharClasses scripts not None):
        self.scripts = scripts

    cdef int split(self, Run* run, const Text* text, Span piece, OutQueue* out) except -1 nogil:
        cdef size_t size, at = piece.start, start = piece.end
        cdef uint32_t code, script = 0
        while at < piece.end:
            check_stopped(run.stopped)
            size = read_char(text.data + at, &code)
            if self.scripts.of[code] and self.scripts.of[code] != script:
                send(self, run, text, out, start, at)
                start, script = at, self.scripts.of[code]
            at += size
        return send(self, run, text, out, start, at)


cdef class LengthSplitter(Splitter):
    cdef size_t length

    def __init__(self, size_t length):
        self.length = max(length, <size_t>1)

    cdef int split(self, Run* run, const Text* text, Span piece, OutQueue* out) except -1 nogil:
        cdef size_t start, chars, at = piece.start
        while at < piece.end:
            start, chars = at, 0
            while at < piece.end and chars < self.length:
                at, chars = at + char_size(text.data[at]), chars + 1
            send(self, run, text, out, start, at)
        return 0


cdef class LongRunSplitter(Splitter):
    """Cuts wherever more than `length` characters in a row have the same class."""

    cdef CharClasses classes
    cdef size_t length

    def __init__(self, CharClasses classes not None, size_t length):
        self.classes, self.length = classes, max(length, <size_t>1)

    cdef int split(self, Run* run, const Text* text, Span piece, OutQueue* out) except -1 nogil:
        cdef size_t size, at = piece.start, start = at, in_a_row = 0
        cdef uint32_t code, current, previous = 0
        while at < piece.end and piece.end - piece.start > self.length:
            check_stopped(run.stopped)
            size = read_char(text.data + at, &code)
            current = self.classes.of[code]
            in_a_row, previous = in_a_row * (current == previous) + 1, current
            if in_a_row > self.length:
                send(self, run, text, out, start, at)
                start, in_a_row = at, 1
            at += size
        return send(self, run, text, out, start, piece.end)

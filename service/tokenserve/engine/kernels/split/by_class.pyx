"""The stage that cuts where the class of character changes, as at spaces and punctuation."""

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from ..base.byte_sets cimport ByteSet, fill_set, member_mask
from ..base.native cimport bits_below, count_bits, lowest_bit, without_lowest_bit
from ..base.utf8 cimport CODE_POINTS, first_byte, read_char
from ..base.vector cimport lowest_bit_or_64, use_vectors, vector_void
from ..chain.stage cimport BATCH, STRIDE, OutQueue, Run, Span, Text, check_stopped, flush, send
from ..tables.char_classes cimport CharClasses
from .splitters cimport Splitter, replaced_if

cdef enum:  # Any other character has the class 0.
    DROPPED_CLASS = 1
    ISOLATED_CLASS = 2
    RUN_CLASS = 3
    CLASSES = 4
    GROUP = 8  # write_positions writes this many at a time.

DROP, ISOLATE, RUN = DROPPED_CLASS, ISOLATED_CLASS, RUN_CLASS

ctypedef struct Sets:
    ByteSet[CLASSES] ascii  # By class. That of the class 0 is not used.
    ByteSet leads           # The first bytes of the other characters that have a class.
    const uint16_t* class_of

ctypedef struct Progress:
    size_t at, start  # The next byte to read, and where the piece that it may belong to began.
    size_t previous   # The class of the byte before.


cdef class ClassSplitter(Splitter):
    """Cuts wherever the class changes. Class DROP is left out, and each ISOLATE character stands alone."""

    cdef CharClasses classes
    cdef Sets sets
    cdef bint vectors

    def __init__(self, CharClasses classes not None):
        cdef uint32_t code
        cdef uint8_t[256] is_lead = [0] * 256
        self.classes, self.sets.class_of, self.vectors = classes, classes.of, use_vectors()
        for code in range(CODE_POINTS):
            if classes.of[code] >= CLASSES:
                raise ValueError("there is no such class")
            if classes.of[code] and code >= 0x80:
                is_lead[first_byte(code)] = True
        for kind in range(1, CLASSES):
            fill_set(&self.sets.ascii[kind], [byte for byte in range(0x80) if classes.of[byte] == kind])
        fill_set(&self.sets.leads, [byte for byte in range(256) if is_lead[byte]])

    cdef int split(self, Run* run, const Text* text, Span piece, OutQueue* out) except -1 nogil:
        if not self.vectors:
            return self.split_by_chars(run, text, piece, out)
        cdef Progress done = Progress(piece.start, piece.start, DROPPED_CLASS)
        while done.at < piece.end:
            check_stopped(run.stopped)
            cut_blocks(&self.sets, text.data, min(done.at + STRIDE, <size_t>piece.end), &done, out)
            if out.count >= BATCH:
                flush(self, run, text, out)
        return 0 if done.previous == DROPPED_CLASS else send(self, run, text, out, done.start, piece.end)

    cdef int split_by_chars(self, Run* run, const Text* text, Span piece, OutQueue* out) except -1 nogil:
        cdef const uint16_t* class_of = self.classes.of
        cdef const uint8_t* data = text.data
        cdef size_t size, cut, stop, at = piece.start, start = at, count = out.count
        cdef uint32_t code, current, previous = DROPPED_CLASS
        while at < piece.end:
            check_stopped(run.stopped)
            stop = min(at + STRIDE, <size_t>piece.end)
            while at < stop:
                # The CPU cannot predict where words end. So the piece so far is written at every character, but
                # counted only where `cut` is 1.
                size = read_char(data + at, &code)
                current = class_of[code]
                cut = (current != previous) | (current == ISOLATED_CLASS)
                out.pieces[count] = Span(start, at)
                count += cut & (previous != DROPPED_CLASS)
                start = replaced_if(cut, start, at)
                previous, at = current, at + size
                if count >= BATCH:
                    out.count, count = count, 0
                    flush(self, run, text, out)
        out.count = count
        return 0 if previous == DROPPED_CLASS else send(self, run, text, out, start, at)


cdef vector_void cut_blocks(
    const Sets* sets, const uint8_t* data, size_t stop, Progress* done, OutQueue* out
) noexcept nogil:
    """Cuts 64 bytes at a time, until the queue is full. Each mask has a bit for each byte:

        text       a b , , _ c        _ is a space.
        dropped    . . . . 1 .
        isolated   . . 1 1 . .
        cuts       1 . 1 1 1 1        Before this byte. What comes before a piece counts as dropped.
        starts     1 . 1 1 . 1        Cuts before a byte that is kept.
        ends       . . 1 1 1 .        Cuts after one.
    """
    cdef uint64_t[CLASSES] masks
    cdef uint64_t cuts, after_dropped
    cdef size_t kind, size
    cdef Span* piece
    while done.at < stop and out.count < BATCH:
        size = mark_classes(sets, data + done.at, min(stop - done.at, <size_t>64), masks)
        cuts = masks[0]
        for kind in range(1, CLASSES):
            cuts |= masks[kind] ^ (masks[kind] << 1 | (done.previous == kind))
        cuts &= bits_below(size)
        after_dropped = masks[DROPPED_CLASS] << 1 | (done.previous == DROPPED_CLASS)
        piece = out.pieces + out.count
        piece.start = done.start
        write_positions(&piece[done.previous != DROPPED_CLASS].start, done.at, cuts & ~masks[DROPPED_CLASS])
        out.count += write_positions(&piece.end, done.at, cuts & ~after_dropped)
        done.at, done.start, done.previous = done.at + size, out.pieces[out.count].start, 0
        for kind in range(1, CLASSES):
            done.previous += kind * (masks[kind] >> (size - 1) & 1)


cdef inline size_t mark_classes(const Sets* sets, const uint8_t* data, size_t size, uint64_t* masks) noexcept nogil:
    """Marks the bytes of each class, and in masks[0] the first bytes of the isolated characters.

    Returns the size that it has covered, which never ends inside a character that has a class.
    """
    cdef uint64_t leads = member_mask(&sets.leads, data, size)
    cdef size_t kind, at, end
    cdef uint32_t code
    for kind in range(1, CLASSES):
        masks[kind] = member_mask(&sets.ascii[kind], data, size)
    cdef uint64_t isolated_starts = masks[ISOLATED_CLASS]
    masks[0] = 0
    while leads:
        at, leads = lowest_bit(leads), without_lowest_bit(leads)
        end = at + read_char(data + at, &code)
        if end > 64:
            size = at
            break
        kind, size = sets.class_of[code], max(size, end)
        masks[kind] |= bits_below(end) & ~bits_below(at)
        isolated_starts |= <uint64_t>(kind == ISOLATED_CLASS) << at
    masks[0] = isolated_starts
    return size


cdef inline size_t write_positions(uint32_t* field, size_t block, uint64_t bits) noexcept nogil:
    """Writes each bit's position into the same field of one Span after another, and returns how many there are.

    A whole GROUP is written even if the bits run out, because a loop of a fixed length is predictable.
    """
    cdef size_t index, count = count_bits(bits)
    while True:
        for index in range(GROUP):
            field[2 * index] = block + lowest_bit_or_64(bits)
            bits = without_lowest_bit(bits)
        field += 2 * GROUP
        if not bits:
            return count

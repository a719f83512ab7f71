"""Decoding's loop: checks ids and joins the bytes that each stands for."""

cimport cython
from cpython cimport array
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcpy, memmove

from .base.memory cimport BULK, PADDING, Pages, checked_array, uint32_array
from .base.utf8 cimport REPLACEMENT, valid_size, write_char
from .tables.vocabulary cimport Vocabulary, token_size

from operator import index as as_integer

from tokenserve.engine.gil_slices import decode_utf8
from tokenserve.errors import ReplyTooLarge, UnknownId

cdef enum:
    KNOWN = 1
    SPECIAL = 2
    FALLBACK_BYTE = 4
    SHORT = 16  # This many bytes are copied for every token, because a copy of a fixed size needs no call.
    MANY_IDS = 1 << 18  # To check or measure fewer ids takes less time than it can take to get the GIL back.

ctypedef struct Entry:  # Where one id's bytes are in the blob. An id that is not in the vocabulary has no flags.
    uint32_t start
    unsigned short size, flags


@cython.final
cdef class IdDecoder:
    """Turns ids into text. An id's "surface" is the bytes that it stands for. Invalid UTF-8 becomes U+FFFD.

    The reference libraries differ over a run of byte fallback tokens (`byte_ids`) that is not valid UTF-8. Normally
    each invalid byte becomes one U+FFFD, so <0x61><0xFF> gives "a" and one. With `spoils_run` every byte of the run
    does, which gives two.
    """

    cdef bytearray blob
    cdef const uint8_t* data
    cdef Pages pages
    cdef Entry* entries
    cdef size_t size
    cdef bint spoils_run, has_bytes

    def __init__(self, Vocabulary surfaces not None, dict overrides not None, special_ids, byte_ids, bint spoils_run):
        """`overrides` maps ids, which may lie beyond `surfaces`, to other bytes."""
        cdef size_t id
        self.size = max(surfaces.size, max(overrides, default=0) + 1)
        self.pages, self.spoils_run, self.has_bytes = Pages(self.size * sizeof(Entry)), spoils_run, bool(byte_ids)
        self.entries = <Entry*>self.pages.data
        self.blob = bytearray(surfaces.data[:surfaces.starts[surfaces.size]])
        for id in range(surfaces.size):
            if surfaces.present[id]:
                self.entries[id] = Entry(surfaces.starts[id], token_size(surfaces, id), KNOWN)
        for id, surface in overrides.items():
            if len(surface) > 0xFFFF:
                raise ValueError("a token is too long")
            self.entries[id] = Entry(len(self.blob), len(surface), KNOWN)
            self.blob += surface
        self.blob += bytes(SHORT)
        self.data = self.blob
        for ids, flag in ((special_ids, SPECIAL), (byte_ids, FALLBACK_BYTE)):
            for id in ids:
                if id < self.size and self.entries[id].flags:
                    self.entries[id].flags |= flag

    def with_empty_filled(self, dict spellings not None):
        """A decoder in which each of these ids that stands for no bytes stands for its spelling instead."""
        cdef size_t id
        cdef dict filled = {}
        for id, spelling in spellings.items():
            if self.knows(id) and not self.entries[id].size:
                filled[id] = spelling
        if not filled:
            return self
        surfaces = Vocabulary([self.surface(id) if self.knows(id) else None for id in range(self.size)])
        return IdDecoder(surfaces, filled, (), (), False)

    cdef inline bint knows(self, size_t id) noexcept nogil:
        return id < self.size and self.entries[id].flags

    def select(self, ids, bint skip_special):
        """The ids as a new array, without the special ones if asked. Raises UnknownId for any other value."""
        cdef array.array kept = self.to_array(ids)
        cdef size_t count, given = len(kept)
        if given < MANY_IDS:
            count = self.check_and_filter(kept.data.as_uints, given, skip_special)
        else:
            with nogil:
                count = self.check_and_filter(kept.data.as_uints, given, skip_special)
        if count < given:
            array.resize(kept, count)
        return kept

    cdef Py_ssize_t check_and_filter(self, uint32_t* ids, size_t given, bint skip_special) except -1 nogil:
        """Checks the ids, moves those that are kept to the front, and returns how many they are."""
        cdef const Entry* entries = self.entries
        cdef size_t at, count = 0, size = self.size
        for at in range(given):
            if ids[at] >= size or not entries[ids[at]].flags:
                with gil:
                    raise UnknownId(ids[at], position=at)
        if not skip_special:
            return given
        for at in range(given):
            ids[count] = ids[at]
            count += not entries[ids[at]].flags & SPECIAL
        return count

    cdef array.array to_array(self, ids):
        cdef array.array values
        cdef list listed
        cdef size_t at
        cdef Py_buffer view
        if isinstance(ids, array.array) and ids.typecode == "I":
            # While its buffer is held, no other thread can resize the array.
            PyObject_GetBuffer(ids, &view, PyBUF_SIMPLE)
            try:
                return uint32_array(view.buf, view.len // sizeof(uint32_t))
            finally:
                PyBuffer_Release(&view)
        listed = ids if type(ids) is list else list(ids)
        values = uint32_array(NULL, len(listed))
        for at in range(<size_t>len(values)):
            with cython.boundscheck(True):
                id = listed[at]
            try:
                values.data.as_uints[at] = id if type(id) is int else as_integer(id)
            except OverflowError:
                raise UnknownId(id, position=at) from None
        return values

    def surface(self, size_t id):
        if id >= self.size:
            raise IndexError(id)
        return self.data[self.entries[id].start:self.entries[id].start + self.entries[id].size]

    def measure(self, ids):
        """How many bytes these ids stand for."""
        cdef array.array values = checked_array(ids, "I")
        return self.total_size(values.data.as_uints, len(values))

    cdef Py_ssize_t total_size(self, const uint32_t* ids, size_t count) except -1:
        if count < MANY_IDS:
            return self.add_sizes(ids, count)
        with nogil:
            return self.add_sizes(ids, count)

    cdef Py_ssize_t add_sizes(self, const uint32_t* ids, size_t count) except -1 nogil:
        cdef size_t at, total = 0
        for at in range(count):
            if ids[at] >= self.size:
                with gil:
                    raise IndexError(ids[at])
            total += self.entries[ids[at]].size
        return total

    def join(self, ids, size_t start=0, size_t max_bytes=1 << 40):
        """The text of ids[start:]. Raises ReplyTooLarge if their surfaces have more than `max_bytes`."""
        cdef array.array values = checked_array(ids, "I")
        start = min(start, <size_t>len(values))
        cdef size_t count = len(values) - start
        cdef size_t size = self.total_size(values.data.as_uints + start, count)
        if size > max_bytes:
            raise ReplyTooLarge(limit=max_bytes)
        cdef bytes room = PyBytes_FromStringAndSize(NULL, size + (2 * count if self.has_bytes else 0) + PADDING)
        cdef uint8_t* out = <uint8_t*>PyBytes_AS_STRING(room)
        if count < 512:
            size = self.write(values.data.as_uints + start, count, out)
        else:
            with nogil:
                size = self.write(values.data.as_uints + start, count, out)
        if size < BULK:
            return PyUnicode_DecodeUTF8(<char*>out, size, "replace")
        return decode_utf8(memoryview(room)[:size], "replace")

    def join_bytes(self, ids, size_t max_bytes):
        """The ids' surfaces, end to end and unrepaired. Raises ReplyTooLarge if they have more than `max_bytes`."""
        cdef array.array values = checked_array(ids, "I")
        cdef size_t count = len(values), size = self.total_size(values.data.as_uints, count)
        if size > max_bytes:
            raise ReplyTooLarge(limit=max_bytes)
        cdef bytes joined = PyBytes_FromStringAndSize(NULL, size)
        cdef uint8_t* out = <uint8_t*>PyBytes_AS_STRING(joined)
        if max(count, size) < MANY_IDS:
            self.write_exactly(values.data.as_uints, count, out)
        else:
            with nogil:
                self.write_exactly(values.data.as_uints, count, out)
        return joined

    cdef void write_exactly(self, const uint32_t* ids, size_t count, uint8_t* out) noexcept nogil:
        """Unlike `write`, this needs no spare room after the output."""
        cdef size_t at
        cdef Entry entry
        for at in range(count):
            entry = self.entries[ids[at]]
            memcpy(out, self.data + entry.start, entry.size)
            out += entry.size

    cdef size_t write(self, const uint32_t* ids, size_t count, uint8_t* out) noexcept nogil:
        cdef const Entry* entries = self.entries
        cdef const uint8_t* data = self.data
        cdef size_t at, size = 0, run = 0
        cdef Entry entry
        for at in range(count):
            entry = entries[ids[at]]
            if entry.flags & FALLBACK_BYTE:
                run += entry.size
            elif run:
                size, run = size - run + self.repair(out + size - run, run), 0
            memcpy(out + size, data + entry.start, SHORT)
            if entry.size > SHORT:
                memcpy(out + size, data + entry.start, entry.size)
            size += entry.size
        return size - run + self.repair(out + size - run, run)

    cdef size_t repair(self, uint8_t* run, size_t size) noexcept nogil:
        """Makes a run of bytes valid UTF-8, in place, and returns its new size.

        U+FFFD takes three bytes, so there must be room for three times the run. The run is first moved to the last
        third of that room, where the output cannot overtake it.
        """
        cdef size_t valid = 1, at = 0, repaired = 0
        while at < size and valid:
            valid = valid_size(run + at, size - at)
            at += valid
        if at == size:
            return size
        cdef uint8_t* source = <uint8_t*>memmove(run + 2 * size, run, size)
        at = 0
        while at < size:
            valid = 0 if self.spoils_run else valid_size(source + at, size - at)
            if valid:
                memmove(run + repaired, source + at, valid)
                repaired, at = repaired + valid, at + valid
            else:
                repaired, at = repaired + write_char(run + repaired, REPLACEMENT), at + 1
        return repaired

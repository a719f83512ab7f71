"""Decoding's loop: checks ids and joins the bytes that each stands for."""

cimport cython
from cpython cimport array
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport uint8_t, uint32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memmove

from .base.memory cimport PADDING, Pages, checked_array, uint32_array
from .base.utf8 cimport REPLACEMENT, valid_size, write_char
from .tables.vocabulary cimport Vocabulary, token_size

from operator import index as as_integer

from tokenserve.errors import ReplyTooLarge, UnknownId

cdef enum:
    KNOWN = 1
    SPECIAL = 2
    FALLBACK_BYTE = 4
    SHORT = 16  # This many bytes are copied for every token, because a copy of a fixed size needs no call.

ctypedef struct Entry:  # Where one id's bytes are in the blob. An id that is not in the vocabulary has no flags.
    uint32_t start
    unsigned short size, flags


@cython.final
cdef class Joiner:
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

    def select(self, ids, bint skip_special):
        """The ids as a new array, without the special ones if asked. Raises UnknownId for any other value."""
        cdef array.array kept = self.to_array(ids)
        cdef uint32_t* values = kept.data.as_uints
        cdef const Entry* entries = self.entries
        cdef size_t at, count = 0, given = len(kept), size = self.size
        for at in range(given):
            if values[at] >= size or not entries[values[at]].flags:
                raise UnknownId(values[at], position=at)
        if skip_special:
            for at in range(given):
                values[count] = values[at]
                count += not entries[values[at]].flags & SPECIAL
            array.resize(kept, count)
        return kept

    cdef array.array to_array(self, ids):
        cdef array.array values
        cdef list listed
        cdef size_t at
        if isinstance(ids, array.array) and ids.typecode == "I":
            return uint32_array((<array.array>ids).data.as_uints, len(ids))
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
        cdef size_t at, total = 0
        for at in range(count):
            if ids[at] >= self.size:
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
        cdef uint8_t* out = <uint8_t*>malloc(size + (2 * count if self.has_bytes else 0) + PADDING)
        if out == NULL:
            raise MemoryError
        try:
            if count < 512:
                size = self.write(values.data.as_uints + start, count, out)
            else:
                with nogil:
                    size = self.write(values.data.as_uints + start, count, out)
            return PyUnicode_DecodeUTF8(<char*>out, size, "replace")
        finally:
            free(out)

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

"""Lays out rows of ids as they are stored, without the GIL."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy


def pack(const uint32_t[::1] ids, const uint32_t[::1] offsets, const uint8_t[::1] nulls, end_id, size_t width):
    """Returns the ids, at `width` bytes each, and each row's length as uint32. Null rows are left out.

    `end_id` follows each row, unless it is None. The other arguments are those of a Part.
    """
    cdef size_t row, size, rows = 0, tokens = 0, count = nulls.shape[0]
    cdef bint has_end = end_id is not None
    cdef uint32_t end = end_id or 0
    if width not in (2, 4) or offsets.shape[0] != count + 1:
        raise ValueError("the width must be 2 or 4, and each row must have an offset")
    for row in range(count):
        if not offsets[row] <= offsets[row + 1] <= ids.shape[0]:
            raise ValueError("a row lies outside the ids")
        if not nulls[row]:
            rows += 1
            tokens += offsets[row + 1] - offsets[row] + has_end
    cdef bytes packed = PyBytes_FromStringAndSize(NULL, tokens * width)
    cdef bytes lengths = PyBytes_FromStringAndSize(NULL, rows * sizeof(uint32_t))
    cdef char* out = packed
    cdef uint32_t* length = <uint32_t*><char*>lengths
    with nogil:
        for row in range(count):
            if nulls[row]:
                continue
            size = offsets[row + 1] - offsets[row]
            if size:
                out = copy_ids(out, &ids[offsets[row]], size, width)
            if has_end:
                out = copy_ids(out, &end, 1, width)
            length[0] = size + has_end
            length += 1
    return packed, lengths


cdef inline char* copy_ids(char* out, const uint32_t* ids, size_t count, size_t width) noexcept nogil:
    cdef size_t index
    if width == 4:
        memcpy(out, ids, count * width)
    else:
        for index in range(count):
            (<uint16_t*>out)[index] = ids[index]
    return out + count * width

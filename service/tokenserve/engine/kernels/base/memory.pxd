from cpython cimport array
from libc.string cimport memcpy

cdef enum:
    PADDING = 128   # Every Buffer and Pages ends with this many spare bytes, so a wide load needs no bounds check.
    BULK = 1 << 20  # To copy or free this many bytes takes long enough that it is done without the GIL.

ctypedef struct Buffer:  # Memory that grows. Both fields start as zero, and the owner must call `release`.
    void* data
    size_t capacity

cdef int grow(Buffer* buffer, size_t size) except -1 nogil
cdef void release(Buffer* buffer) noexcept nogil
cdef array.array uint32_array(const void* values, size_t count)
cdef array.array checked_array(object values, str typecode)


cdef inline void* reserve(Buffer* buffer, size_t size) except NULL nogil:
    """Makes room for this many bytes. The contents are kept, but may move."""
    if size >= buffer.capacity:
        grow(buffer, size)
    return buffer.data


cdef inline void copy_padded(void* target, const void* source, size_t size) noexcept nogil:
    """Like memcpy, but both sides must be followed by PADDING: a short copy moves a fixed 32 bytes to avoid a call."""
    if size <= 32:
        memcpy(target, source, 32)
    else:
        memcpy(target, source, size)


cdef class Pages:
    # Zeroed memory of a fixed size, freed with the object. A page takes no memory until it is written, so a table
    # with few entries can still be a plain array over all code points.
    cdef void* data
    cdef size_t size
    cdef bint _is_huge
    cdef object _lender  # What owns the memory of a table that is shared with other processes. That is read-only.

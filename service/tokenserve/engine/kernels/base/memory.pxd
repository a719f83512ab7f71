from cpython cimport array
from libc.string cimport memcpy

cdef enum:
    PADDING = 128  # Readable bytes after every Buffer, so that a wide load needs no bounds check.

ctypedef struct Buffer:  # Starts zeroed; its owner calls release.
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
    """memcpy between places that are both followed by PADDING. A short copy is then not a call."""
    if size <= 32:
        memcpy(target, source, 32)
    else:
        memcpy(target, source, size)


cdef class Pages:
    cdef void* data  # Owned and zeroed. Pages never written take no memory, so sparse tables can be flat.
    cdef size_t size

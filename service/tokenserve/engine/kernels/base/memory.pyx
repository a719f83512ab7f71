"""Memory that the kernels own."""

from cpython cimport array
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

from .native cimport map_pages, spare_capacity, unmap_pages

import array
from pickle import PickleBuffer

from tokenserve.engine.ids import Ids

cdef array.array EMPTY_UINT32 = Ids("I")


cdef int out_of_memory() except -1 with gil:
    raise MemoryError


cdef int grow(Buffer* buffer, size_t size) except -1 nogil:
    cdef size_t capacity = max(size + 1, buffer.capacity + spare_capacity(size, buffer.capacity))
    cdef void* data = realloc(buffer.data, capacity + PADDING)
    if data == NULL:
        return out_of_memory()
    buffer.data, buffer.capacity = data, capacity
    return 0


cdef void release(Buffer* buffer) noexcept nogil:
    free(buffer.data)
    buffer.data, buffer.capacity = NULL, 0


cdef array.array uint32_array(const void* values, size_t count):
    """Copies the values into a new array. If `values` is NULL, the array is left for the caller to fill.

    It may release the GIL, so the caller must keep other threads from moving the values.
    """
    cdef array.array result = array.clone(EMPTY_UINT32, count, False)
    if values == NULL or not count:
        return result
    if count * 4 < BULK:
        memcpy(result.data.as_voidptr, values, count * 4)
    else:
        with nogil:
            memcpy(result.data.as_voidptr, values, count * 4)
    return result


cdef array.array checked_array(object values, str typecode):
    """Returns the values themselves if they are an array of this type, and otherwise a copy that is."""
    if isinstance(values, array.array) and values.typecode == typecode:
        return values
    return array.array(typecode, values)


cdef class Pages:
    def __init__(self, size_t size, bint huge=False):
        self.size, self._is_huge = size + PADDING, huge
        self.data = map_pages(self.size, huge)
        if self.data == NULL:
            raise MemoryError

    def __dealloc__(self):
        if self.data != NULL and self._lender is None:
            unmap_pages(self.data, self.size)

    def __reduce__(self):
        """A finished table can be handed to another process that runs the same code, with pickle's protocol 5."""
        return restored_pages, (PickleBuffer((<char*>self.data)[:self.size]), self._is_huge)


def restored_pages(content, bint huge):
    """A memoryview, such as one of a mapped file, is used where it lies. Bytes are copied."""
    cdef const unsigned char[::1] view = content
    cdef Pages pages
    if isinstance(content, memoryview):
        pages = Pages.__new__(Pages)
        pages.data, pages.size, pages._is_huge, pages._lender = <void*>&view[0], len(view), huge, content
    else:
        pages = Pages(len(view) - PADDING, huge)
        memcpy(pages.data, &view[0], len(view))
    return pages

"""Ids as Python's integers. To make and free an integer takes longer than to find its token, so each is made once."""

from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF

from .memory cimport Pages

cdef enum:
    KEPT_IDS = 1 << 19  # More than any published vocabulary has. The table and its integers take at most 20 MB.

cdef Pages table = Pages(KEPT_IDS * sizeof(PyObject*))
cdef PyObject** kept = <PyObject**>table.data  # Guarded by the GIL. An entry is NULL until its id is first seen.


cdef object int_of(uint32_t id):
    return looked_up(id)


cdef list list_of(const uint32_t* ids, size_t count):
    cdef list found = PyList_New(count)
    cdef size_t index
    for index in range(count):
        number = looked_up(ids[index])
        Py_INCREF(number)
        PyList_SET_ITEM(found, index, number)
    return found


cdef inline object looked_up(uint32_t id):
    if id < KEPT_IDS and kept[id] != NULL:
        return <object>kept[id]
    number = <object>id
    if id < KEPT_IDS:
        Py_INCREF(number)
        kept[id] = <PyObject*>number
    return number

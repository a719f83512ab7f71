"""A method that is replaced for some objects only, at almost no cost to the others."""

cimport cython


cdef extern from "Python.h":
    object PyMethod_New(object function, object instance)
    dict PyObject_GenericGetDict(object instance, void* context)


@cython.final
cdef class Switch:
    """It binds `replacement` to an object that has `key` in its `__dict__`, and `original` to any other."""

    cdef object original, replacement, key
    cdef public bint is_on_for_all

    def __init__(self, original, replacement, str key):
        self.original, self.replacement, self.key = original, replacement, key

    def __get__(self, instance, owner):
        if instance is None:
            return self.original
        cdef bint is_on = self.is_on_for_all or self.key in PyObject_GenericGetDict(instance, NULL)
        return PyMethod_New(self.replacement if is_on else self.original, instance)

"""Copies a pydantic model without the general machinery of its model_copy."""

from cpython.object cimport PyObject_GenericGetAttr, PyObject_GenericSetAttr
from cpython.type cimport PyType_GenericNew


def copy_with(model, str field, value):
    """A shallow copy with one field changed. The model must have no extra fields and no private attributes."""
    cdef dict values = (<dict?>PyObject_GenericGetAttr(model, "__dict__")).copy()
    cdef set given = set(PyObject_GenericGetAttr(model, "__pydantic_fields_set__"))
    values[field] = value
    copy = PyType_GenericNew(type(model), None, None)
    PyObject_GenericSetAttr(copy, "__dict__", values)
    PyObject_GenericSetAttr(copy, "__pydantic_fields_set__", given)
    PyObject_GenericSetAttr(copy, "__pydantic_extra__", None)
    PyObject_GenericSetAttr(copy, "__pydantic_private__", None)
    return copy

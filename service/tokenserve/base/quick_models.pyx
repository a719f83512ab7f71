"""Makes a pydantic model of fields that need no conversion, much more quickly than pydantic does.

`model_rules.py` reads the rules from the model's own schema. Nothing is ever refused here: pydantic gets whatever they
do not pass, and words the error if there is one.
"""

cimport cython
from cpython.dict cimport PyDict_GetItemWithError
from cpython.object cimport PyObject, PyObject_GenericSetAttr, PyTypeObject

from pydantic import BaseModel


cdef extern from *:
    """
    static void use_plain_lookup(PyTypeObject* type) {
        type->tp_getattro = PyObject_GenericGetAttr;
        PyType_Modified(type);
    }
    #define new_instance(type) (type)->tp_alloc(type, 0)
    """
    void use_plain_lookup(PyTypeObject* type)
    object new_instance(PyTypeObject* type)


def speed_up_attributes(model):
    """Has Python skip a model's `__getattr__`, whose mere presence makes every attribute several times as slow to read.

    pydantic has that only for private attributes and extra fields, so a model with either is left as it is.
    """
    if isinstance(model, type) and not model.__private_attributes__ and model.model_config.get("extra") != "allow":
        use_plain_lookup(<PyTypeObject*>model)


@cython.final
cdef class Rule:
    """Passes the values of exactly one type, or of any if `kind` is None.

    `within` has all the values that pass, `items` has the rules of which each item of a list must pass one, and
    `max_items` is the most that it may have.
    """

    cdef object _kind, _within
    cdef tuple _items
    cdef Py_ssize_t _max_items

    def __init__(self, kind, within=None, tuple items=None, Py_ssize_t max_items=0):
        if items is not None and kind is not list:
            raise TypeError("only a list has items")
        self._kind, self._within, self._items, self._max_items = kind, within, items, max_items


cdef bint passes_any(tuple rules, value) except -1:
    cdef Rule rule
    for rule in rules:
        if rule._kind is not type(value) and rule._kind is not None:
            continue
        if rule._within is not None and value not in rule._within:
            continue
        if rule._items is None or has_passing_items(rule, value):
            return True
    return False


cdef bint has_passing_items(Rule rule, list items) except -1:
    if len(items) > rule._max_items:
        return False
    for item in items:
        if not passes_any(rule._items, item):
            return False
    return True


@cython.final
cdef class QuickModel:
    """`rules` and `defaults` have every field, in order. `validators` are given the model once it is made.

    `otherwise` is given the fields that do not pass.
    """

    cdef object _model, _otherwise
    cdef dict _rules, _defaults
    cdef tuple _required, _validators
    cdef bint _ignores_extra

    def __init__(
        self, model, dict rules not None, dict defaults not None, tuple required not None,
        bint ignores_extra, tuple validators not None, otherwise,
    ):
        if not issubclass(model, BaseModel):
            raise TypeError("only pydantic's models can be made")
        self._model, self._rules, self._defaults, self._required = model, rules, defaults, required
        self._ignores_extra, self._validators, self._otherwise = ignores_extra, validators, otherwise

    def make(self, dict fields not None, /):
        made = self._try_to_make(fields)
        return self._otherwise(fields) if made is None else made

    cdef object _try_to_make(self, dict fields):
        """What pydantic would make of the fields, or None if only it can tell."""
        cdef dict values = self._defaults.copy()
        cdef set given = set()
        cdef PyObject* rules
        for name, value in fields.items():
            rules = PyDict_GetItemWithError(self._rules, name)
            if rules == NULL:
                if self._ignores_extra and type(name) is str:
                    continue
                return None
            if not passes_any(<tuple?>rules, value):
                return None
            values[name] = value
            given.add(name)
        for name in self._required:
            if name not in given:
                return None
        made = new_instance(<PyTypeObject*>self._model)
        PyObject_GenericSetAttr(made, "__dict__", values)
        PyObject_GenericSetAttr(made, "__pydantic_fields_set__", given)
        PyObject_GenericSetAttr(made, "__pydantic_extra__", None)
        PyObject_GenericSetAttr(made, "__pydantic_private__", None)
        try:
            for validator in self._validators:
                made = validator(made)
        except Exception:
            return None
        return made

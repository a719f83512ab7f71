"""Short cuts through Jinja's sandbox and its Context, for the values that chats are made of.

A short cut is taken only for an exact built-in type, or one of ours, where the sandbox's answer is known beforehand.
Everything else is put to the sandbox itself.
"""

cimport cython
from cpython.dict cimport PyDict_GetItemWithError
from cpython.method cimport PyMethod_Check
from cpython.object cimport PyObject, PyTypeObject

from jinja2 import nodes, runtime
from jinja2.sandbox import ImmutableSandboxedEnvironment, SecurityError

from tokenserve.base.budget cimport current_budget

from .operators cimport call_text_method


cdef extern from "Python.h":
    bint PyCFunction_Check(object)
    PyObject* PyCFunction_GET_SELF(object)


cdef extern from *:
    """
    #define new_object(type, no_arguments) PyBaseObject_Type.tp_new(type, no_arguments, NULL)
    #define set_slot(slot, owner, value) Py_TYPE(slot)->tp_descr_set(slot, owner, value)
    """
    object new_object(PyTypeObject* type, tuple no_arguments)
    int set_slot(object slot, object owner, object value) except -1

cdef object sandbox = ImmutableSandboxedEnvironment()
cdef object Context = runtime.Context
cdef object EvalContext = nodes.EvalContext
cdef object Undefined = runtime.Undefined
cdef object UndefinedError = runtime.Undefined()._undefined_exception
cdef object missing = runtime.missing
cdef object HINT = Undefined._undefined_hint, OBJECT = Undefined._undefined_obj, NAME = Undefined._undefined_name
cdef object EXCEPTION = Undefined._undefined_exception


cdef inline object allocate(kind):
    """What object.__new__(kind) gives."""
    return new_object(<PyTypeObject*>kind, ())


cdef frozenset allowed_methods(example):
    """The methods that the sandbox hands out as they are. It hides `pop`, for example, and wraps `format`."""
    return frozenset([name for name in dir(example) if PyCFunction_Check(sandbox.getattr(example, name))])


cdef frozenset TEXT_METHODS = allowed_methods("")
cdef frozenset DICT_METHODS = allowed_methods({})
cdef frozenset DICT_ATTRIBUTES = frozenset(dir({}))


cpdef object undefined(hint=None, obj=missing, name=None):
    """What Undefined(hint, obj, name) gives, without running its Python code."""
    value = allocate(Undefined)
    set_slot(HINT, value, hint)
    set_slot(OBJECT, value, obj)
    set_slot(NAME, value, name)
    set_slot(EXCEPTION, value, UndefinedError)
    return value


def new_context(environment, dict variables not None, dict blocks not None, /):
    """What Context(environment, variables, None, blocks) gives, in an environment that does not escape HTML.

    Running the Context's Python code would take a fifth of a short chat's time.
    """
    evaluation = allocate(EvalContext)
    evaluation.environment = environment
    evaluation.autoescape = False
    evaluation.volatile = False
    context = allocate(Context)
    context.parent = variables
    context.vars = {}
    context.environment = environment
    context.eval_ctx = evaluation
    context.exported_vars = set()
    context.name = None
    context.globals_keys = set()
    context.blocks = {name: [block] for name, block in blocks.items()}
    return context


@cython.final
cdef class Variables:
    """A context's variables, and behind them the environment's, which need then not be copied for each render."""

    cdef dict _assigned, _given, _globals

    def __cinit__(self, dict assigned not None, dict given not None, dict globals not None, /):
        self._assigned, self._given, self._globals = assigned, given, globals

    def resolve(self, name, /):
        """What context.resolve_or_missing(name) gives."""
        cdef PyObject* found = PyDict_GetItemWithError(self._assigned, name) if self._assigned else NULL
        if found == NULL:
            found = PyDict_GetItemWithError(self._given, name)
        if found == NULL:
            found = PyDict_GetItemWithError(self._globals, name)
        return missing if found == NULL else <object>found


@cython.final
cdef class Namespace:
    """Jinja's namespace, with transformers' rule that no name in it starts with an underscore."""

    cdef dict _values

    def __cinit__(self, /, *args, **kwargs):
        self._values = dict(*args, **kwargs) if args else kwargs
        for name in self._values:
            check_name(name)

    def __getattribute__(self, name):
        # isinstance() asks for the class.
        if name == "__class__":
            return Namespace
        try:
            return self._values[name]
        except KeyError:
            raise AttributeError(name) from None

    def __setitem__(self, name, value):
        check_name(name)
        self._values[name] = value

    def __repr__(self):
        return f"<Namespace {self._values!r}>"


cdef int check_name(name) except -1:
    if isinstance(name, str) and (<str>name).startswith("_"):
        raise SecurityError(f"a namespace cannot hold {name!r}, which starts with an underscore")
    return 0


class Macro(runtime.Macro):
    """A macro whose function `call` can reach, if it takes nothing but its named arguments."""

    def __init__(self, environment, function, name, arguments, kwargs, varargs, caller, autoescape):
        runtime.Macro.__init__(self, environment, function, name, arguments, kwargs, varargs, caller, autoescape)
        # The underscore hides this from templates.
        self._plain_function = None if kwargs or varargs or caller else function


def is_field(name):
    """Whether `value.name` can mean nothing but a key, in a dict. `items` is a method, whatever keys the dict has."""
    return name not in DICT_ATTRIBUTES and not name.startswith("_")


def get_field(value, name, /):
    """`value.name`, for a name that `is_field`."""
    cdef PyObject* found
    if type(value) is dict:
        found = PyDict_GetItemWithError(value, name)
        return <object>found if found else undefined(None, value, name)
    if type(value) is Namespace:
        found = PyDict_GetItemWithError((<Namespace>value)._values, name)
        if not found:
            return undefined(None, value, name)
        # The sandbox looks more closely at methods, in case one is str.format.
        if not PyCFunction_Check(<object>found) and not PyMethod_Check(<object>found):
            return <object>found
    elif type(value) is str:
        if name in TEXT_METHODS:
            return getattr(value, name)
        if not hasattr(value, name):
            return undefined(None, value, name)
    return sandbox.getattr(value, name)


def get_attribute(value, name, /):
    """`value.name`, for any name."""
    if type(value) is dict and name in DICT_METHODS:
        return getattr(value, name)
    return sandbox.getattr(value, name)


def get_item(value, key, /):
    """`value[key]`. Where there is no such key, the sandbox tries an attribute of that name."""
    cdef PyObject* found
    if type(value) is dict and type(key) is str:
        found = PyDict_GetItemWithError(value, key)
        if found:
            return <object>found
        if key not in DICT_ATTRIBUTES:
            return undefined(None, value, key)
    elif type(value) is list and type(key) is int:
        try:
            return value[key]
        except IndexError:
            return undefined(None, value, key)
    return sandbox.getitem(value, key)


def call(context, function, /, *args, **kwargs):
    """`function(...)`. A template holds a method only if the sandbox let it have that method."""
    cdef PyObject* owner
    if function is Namespace:
        if "_loop_vars" not in kwargs and "_block_vars" not in kwargs:
            return Namespace(*args, **kwargs)
    elif type(function) is Macro:
        current_budget().tick()
        if not kwargs and (plain := function._plain_function) is not None and not context.eval_ctx.autoescape:
            if (left_out := len(function.arguments) - len(args)) >= 0:
                return plain(*(args + (missing,) * left_out))
    elif PyCFunction_Check(function) and (owner := PyCFunction_GET_SELF(function)) != NULL:
        # Jinja adds these to some calls, for functions that ask for the context.
        if kwargs:
            kwargs.pop("_loop_vars", None)
            kwargs.pop("_block_vars", None)
        if not kwargs and type(<object>owner) is str:
            return call_text_method(function, <str>owner, args)
        if not kwargs and type(<object>owner) is dict:
            return function(*args)
    return sandbox.call(context, function, *args, **kwargs)

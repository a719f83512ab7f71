"""`@frozen` is `@dataclass(frozen=True, slots=True)`, but each of its methods is compiled only when it is first used.

`dataclass` compiles six methods for a class as it is defined, which for all our classes took a third of a short
command's time. Public classes stay plain dataclasses, so that users can subclass them.
"""

from copy import copy
from dataclasses import FrozenInstanceError, dataclass, field, fields, make_dataclass
from typing import Any, NoReturn, TypeVar, dataclass_transform

T = TypeVar("T")

# The options that make `dataclass` write each method, and as few others as can be.
OPTIONS_FOR: dict[str, dict[str, Any]] = {
    "__init__": {"init": True, "frozen": True},
    "__eq__": {"eq": True},
    "__hash__": {"unsafe_hash": True},
    "__repr__": {"repr": True},
}
NO_METHODS: dict[str, Any] = {"init": False, "eq": False, "repr": False}


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    """
    >>> @frozen
    ... class Point:
    ...     x: int
    ...     y: int = 0
    >>> Point(1), Point(1) == Point(x=1, y=0), len({Point(1), Point(1), Point(2)})
    (Point(x=1, y=0), True, 2)
    """
    cls.__doc__ = cls.__doc__ or cls.__name__  # `dataclass` would work one out from the signature, slowly.
    made: Any = dataclass(cls, slots=True, **NO_METHODS)
    for name in OPTIONS_FOR.keys() - vars(made).keys():
        setattr(made, name, _Deferred(made, name))
    names = [each.name for each in fields(made)]

    def set_state(self: T, values: list[object]) -> None:
        for name, value in zip(names, values, strict=True):
            object.__setattr__(self, name, value)

    made.__getstate__, made.__setstate__ = lambda self: [getattr(self, name) for name in names], set_state
    made.__setattr__ = made.__delattr__ = _refuse
    return made  # type: ignore[no-any-return]


class _Deferred:
    """Stands in for a method. It takes the real one from a dataclass with the same fields, and gives way to it."""

    def __init__(self, owner: Any, name: str) -> None:
        self._owner, self._name = owner, name

    def __get__(self, instance: object, cls: type | None = None) -> Any:
        owner, name = self._owner, self._name
        same_fields = [(each.name, each.type, copy(each)) for each in fields(owner)]
        inherited = {key: getattr(owner, key) for key in ("__doc__", "__post_init__") if hasattr(owner, key)}
        twin = make_dataclass(
            owner.__name__, same_fields, namespace=inherited, slots=True, **NO_METHODS | OPTIONS_FOR[name]
        )
        setattr(owner, name, method := vars(twin)[name])
        return method.__get__(instance, cls)


def _refuse(self: object, name: str, *value: object) -> NoReturn:
    raise FrozenInstanceError(f"cannot change the field {name!r}")

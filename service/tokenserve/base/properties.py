"""A cached property that is safe across a fork."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

__all__ = ["cached_property"]

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property:
        """Like that of Python 3.12, it takes no lock, so two threads may both compute the value.

        That of Python 3.11 has one lock for all instances. If a process forks while another thread holds it, the child
        waits for it forever.
        """

        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self._compute, self.__doc__ = compute, compute.__doc__

        def __set_name__(self, owner: type, name: str) -> None:
            self._name = name

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            return self if instance is None else vars(instance).setdefault(self._name, self._compute(instance))

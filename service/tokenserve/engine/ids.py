"""The array that ids are returned in."""

from array import array
from typing import TYPE_CHECKING, Any

_Array = array[int] if TYPE_CHECKING else array


class Ids(_Array):  # type: ignore[misc,valid-type]
    """An `array.array` that data frame libraries can store.

    Given a plain one, `datasets.map` and pandas' `to_json` silently store its `itemsize` and `typecode`, and no ids.

    >>> Ids("I", [7, 8, 9])[1:].__array__().tolist()
    [8, 9]
    """

    __slots__ = ()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        import numpy

        return numpy.array(memoryview(self), dtype=dtype, copy=copy)

    @property
    def ids(self) -> list[int]:
        """pandas' `to_json` writes the attributes of an object that it does not know."""
        return list(self)

    # The base class would give plain arrays from these. There is no __radd__, which would make `other += ids` copy.

    def __getitem__(self, index: Any) -> Any:
        found = array.__getitem__(self, index)
        return found if type(found) is int else Ids(self.typecode, found)

    def __add__(self, other: "array[int]") -> "Ids":
        return Ids(self.typecode, array.__add__(self, other))

    def __copy__(self, memo: object = None) -> "Ids":
        return Ids(self.typecode, self)

    __deepcopy__ = __copy__

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A pickle holds a plain array, so that a program without tokenserve can read it."""
        return array(self.typecode, self).__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(array(self.typecode, self))

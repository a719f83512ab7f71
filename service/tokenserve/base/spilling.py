"""Combines values by key in bounded memory, however many keys there are."""

import pickle
import tempfile
from collections.abc import Callable, Hashable, Iterator
from typing import IO, Generic, TypeVar

from tokenserve.base.atomic_files import naming_in_errors

Value = TypeVar("Value")

PARTITIONS = 64
# Only keys that each have a vast value get this deep, and no further division would help those.
MOST_LEVELS = 4


class SpillingDict(Generic[Value]):
    """When it holds too much, it moves all to a temporary file, in partitions by key. Each is combined at the end.

    >>> sums = SpillingDict(int.__add__, most_held=2)
    >>> for key, value in zip("abcab", range(5)):
    ...     sums.add(key, value)
    >>> sorted(sums.take_values())
    [2, 3, 5]
    """

    def __init__(
        self,
        combine: Callable[[Value, Value], Value],
        most_held: int,
        size_of: Callable[[Value], int] | None = None,
        level: int = 0,
    ) -> None:
        """Without `size_of`, each key counts as 1 towards `most_held`."""
        self._combine, self._most_held, self._size_of, self._level = combine, most_held, size_of, level
        self._held: dict[Hashable, Value] = {}
        self._size = 0
        self._file: IO[bytes] | None = None
        self._offsets: list[list[int]] = [[] for _ in range(PARTITIONS)]

    def add(self, key: Hashable, value: Value) -> None:
        held = self._held
        held[key] = self._combine(held[key], value) if key in held else value
        self._size = self._size + self._size_of(value) if self._size_of else len(held)
        if self._size > self._most_held and self._level < MOST_LEVELS:
            self._spill()

    def take_values(self) -> Iterator[Value]:
        """One for each key, in no fixed order. Nothing can be added afterwards."""
        if self._file is None:
            held, self._held = self._held, {}
            yield from held.values()
            return
        self._spill()
        with self._file as file:
            for offsets in self._offsets:
                partition = SpillingDict(self._combine, self._most_held, self._size_of, self._level + 1)
                for offset in offsets:
                    file.seek(offset)
                    partition._add_all(pickle.load(file))
                yield from partition.take_values()

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _add_all(self, values: dict[Hashable, Value]) -> None:
        """As `add` for each, but quicker, since most keys come only once."""
        added = sum(map(self._size_of, values.values())) if self._size_of else 0
        for key in self._held.keys() & values.keys():
            values[key] = self._combine(self._held[key], values[key])
        self._held.update(values)
        self._size = self._size + added if self._size_of else len(self._held)
        if self._size > self._most_held and self._level < MOST_LEVELS:
            self._spill()

    def _spill(self) -> None:
        partitions: list[dict[Hashable, Value]] = [{} for _ in range(PARTITIONS)]
        # Each level divides the keys by other digits of their hashes.
        divisor = PARTITIONS**self._level
        for key, value in self._held.items():
            partitions[hash(key) // divisor % PARTITIONS][key] = value
        self._held, self._size = {}, 0
        with naming_in_errors(f"the folder for temporary files, {tempfile.gettempdir()}"):
            file = self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            for offsets, partition in zip(self._offsets, partitions, strict=True):
                if partition:
                    offsets.append(file.tell())
                    pickler = pickle.Pickler(file, pickle.HIGHEST_PROTOCOL)
                    pickler.fast = True  # No value refers to itself, and keeping track would double the time.
                    pickler.dump(partition)
            file.flush()

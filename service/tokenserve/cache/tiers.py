"""Looks in each tier in turn, computes what is missing, and remembers it. Any thread may call it."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol, TypeVar, cast

from tokenserve.cache.entries import Item, Value, key_for, unpack
from tokenserve.cache.local import LocalTier
from tokenserve.cache.policy import Policy
from tokenserve.engine.prompt import length_of

if TYPE_CHECKING:
    from tokenserve.cache.shared import SharedTier

V = TypeVar("V", bound=Value)
Source = Literal["local", "redis", "miss", "bypass"]

# Each key in a batch has its own cost, which this many times less text than a whole round trip repays.
KEYS_PER_ROUND_TRIP = 16


class Observer(Protocol):
    def cache_lookups(self, tier: str, result: str, count: int) -> None: ...


@dataclass(frozen=True, slots=True)
class Lookup:
    prefix: bytes  # Stands for all that decides a value, bar the item.
    items: Sequence[Item]
    redis_from: int  # Redis is asked only if the missing items have this many characters between them.
    may_wait: bool  # False on the event loop, which can wait neither for Redis nor for another request.


class Cache:
    def __init__(self, policy: Policy, local: LocalTier, shared: "SharedTier | None", observer: Observer) -> None:
        self.policy, self.local, self.shared, self._observer = policy, local, shared, observer
        self._flights: dict[tuple[bytes, ...], Future[list[Value | None]]] = {}

    def values(self, lookup: Lookup, compute: Callable[..., V]) -> tuple[list[V], Source]:
        """Each item's value, and the farthest place that any came from. `compute` takes an item as its arguments."""
        keys = [key_for(lookup.prefix, *item) for item in lookup.items]
        values = list(map(self.local.get, keys))
        source: Source = "local"
        with self._flight(keys, values) if lookup.may_wait and None in values else nullcontext():
            missing = [index for index, value in enumerate(values) if value is None]
            self._observer.cache_lookups("local", "hit", len(keys) - len(missing))
            self._observer.cache_lookups("local", "miss", len(missing))
            if shared := self._worth_sharing(lookup, missing):
                self._read_shared(keys, shared, values)
                source = "redis"
            computed = {}
            for index in missing:
                if values[index] is None:
                    computed[index] = values[index] = value = compute(*lookup.items[index])
                    self.local.put(keys[index], value)
                    source = "miss"
            if self.shared and (new := {keys[index]: computed[index] for index in shared if index in computed}):
                self.shared.write_from_thread(new)
        return cast(list[V], values), source

    @contextmanager
    def _flight(self, keys: list[bytes], values: list[Value | None]) -> Iterator[None]:
        """Lets identical lookups at the same time share the work.

        A later one waits and takes the values that the first one found. It never takes the first one's error, which
        may come from a limit that only that request has.
        """
        lookup, own = tuple(keys), Future[list[Value | None]]()
        if (first := self._flights.setdefault(lookup, own)) is not own:
            self._observer.cache_lookups("local", "joined", len(keys))
            values[:] = first.result()
            yield
            return
        try:
            yield
        finally:
            del self._flights[lookup]
            own.set_result(values)

    def _worth_sharing(self, lookup: Lookup, missing: list[int]) -> list[int]:
        if self.shared is None or not lookup.may_wait:
            return []
        sizes = {index: sum(length_of(text) for text in lookup.items[index] if text) for index in missing}
        large = [index for index, size in sizes.items() if size * KEYS_PER_ROUND_TRIP >= lookup.redis_from]
        return large if sum(sizes[index] for index in large) >= lookup.redis_from else []

    def _read_shared(self, keys: Sequence[bytes], indexes: list[int], values: list[Value | None]) -> None:
        assert self.shared
        entries = self.shared.read_from_thread([keys[index] for index in indexes])
        if entries is None:
            self._observer.cache_lookups("redis", "unavailable", len(indexes))
            return
        for index, entry in zip(indexes, entries, strict=True):
            value = values[index] = None if entry is None else unpack(keys[index], entry)
            result = "miss" if entry is None else "damaged" if value is None else "hit"
            self._observer.cache_lookups("redis", result, 1)
            if value is not None:
                self.local.put(keys[index], value)

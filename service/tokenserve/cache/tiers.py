"""Looks in each tier in turn, computes what is missing, and remembers it.

Operations call this, and they are synchronous. So where a lookup has to wait, for Redis or for an identical request,
it raises NotYet. The runner waits on the event loop, which costs no thread, and then runs the operation again.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar

from tokenserve.cache.entries import Scope, Subject, Value, key_for, key_prefix, unpack
from tokenserve.cache.local import LocalTier, local_key
from tokenserve.cache.policy import Policy, Thresholds

if TYPE_CHECKING:
    from tokenserve.cache.shared import SharedTier

V = TypeVar("V", bound=Value)
Source = Literal["local", "redis", "miss", "bypass"]

# Less text than this is computed twice sooner than it is waited for.
SHARED_WORK_FROM = 256 << 10


class NotYet(Exception):
    def __init__(self, wait: Callable[[], Awaitable[None]]) -> None:
        self.wait = wait


class Observer(Protocol):
    def cache_lookups(self, tier: str, result: str, count: int) -> None: ...


@dataclass(slots=True)
class Lookup:
    """One request's way through the tiers, which lasts from one run of its operation to the next."""

    scope: Scope
    subjects: Sequence[Subject]
    values: list[Any]  # None where there is none yet.
    source: Source = "local"  # The farthest place that any value came from.
    chars: int = 0  # Of the subjects that the in-process tier lacked.
    # These three are by index, and hold only subjects that the in-process tier lacked.
    local_keys: dict[int, Hashable] = field(default_factory=dict)
    redis_keys: dict[int, bytes] = field(default_factory=dict)
    redis_entries: dict[int, bytes | None] | None = None  # None until Redis has been asked.
    has_joined: bool = False


class Cache:
    def __init__(self, policy: Policy, local: LocalTier, shared: "SharedTier | None", observer: Observer) -> None:
        self.policy, self.local, self.shared, self._observer = policy, local, shared, observer
        self.smallest_request = policy.smallest_request(shared is not None)
        self._flights: dict[Hashable, tuple[Lookup, Future[None]]] = {}

    def look_up(self, scope: Scope, subjects: Sequence[Subject], thresholds: Thresholds) -> Lookup | None:
        """Asks the in-process tier, and notes what Redis should be asked for. None if nothing is worth looking up."""
        lookup, hits, for_redis = Lookup(scope, subjects, [None] * len(subjects)), 0, {}
        for index, subject in enumerate(subjects):
            chars = sum(map(len, subject))
            suits_redis = self.shared is not None and chars >= thresholds.redis_item
            if chars < thresholds.local and not suits_redis:
                continue
            key = local_key(scope, subject)
            if (value := self.local.get(key, subject)) is not None:
                lookup.values[index], hits = value, hits + 1
                continue
            lookup.local_keys[index] = key
            lookup.chars += chars
            if suits_redis:
                for_redis[index] = chars
        if hits:
            self._observer.cache_lookups("local", "hit", hits)
        if lookup.local_keys:
            self._observer.cache_lookups("local", "miss", len(lookup.local_keys))
        if for_redis and sum(for_redis.values()) >= thresholds.redis_total:
            lookup.redis_keys = {index: key_for(key_prefix(scope), *subjects[index]) for index in for_redis}
        return lookup if hits or lookup.local_keys else None

    def values(self, lookup: Lookup, compute: Callable[[int], V]) -> list[V]:
        """Every subject's value. `compute` takes the index of one that no tier has."""
        if lookup.redis_keys:
            if lookup.redis_entries is None:
                raise NotYet(partial(self._ask_redis, lookup))
            self._take_redis_entries(lookup)
        if lookup.chars >= SHARED_WORK_FROM and not lookup.has_joined and None in lookup.values:
            self._compute_once(lookup, compute)
        else:
            self._compute(lookup, compute)
        return lookup.values

    def share(self, lookup: Lookup) -> None:
        """Offers Redis the values that it lacked. Only the event loop calls this."""
        if self.shared and not lookup.has_joined:
            found = ((key, lookup.values[index]) for index, key in lookup.redis_keys.items())
            self.shared.write({key: value for key, value in found if value is not None})

    def _compute(self, lookup: Lookup, compute: Callable[[int], Value]) -> None:
        for index, value in enumerate(lookup.values):
            if value is None:
                lookup.values[index] = value = compute(index)
                lookup.source = "miss"
                if index in lookup.local_keys:
                    self.local.put(lookup.local_keys[index], lookup.subjects[index], value)

    def _compute_once(self, lookup: Lookup, compute: Callable[[int], Value]) -> None:
        """Lets identical lookups at the same time share the work."""
        key, done = tuple(lookup.local_keys.values()), Future[None]()
        first, first_done = self._flights.setdefault(key, (lookup, done))
        if first is not lookup:
            if first.subjects == lookup.subjects:
                raise NotYet(partial(self._join, lookup, first, first_done))
            return self._compute(lookup, compute)
        # A future that is running cannot be cancelled by one of those who wait for it.
        done.set_running_or_notify_cancel()
        try:
            return self._compute(lookup, compute)
        finally:
            del self._flights[key]
            done.set_result(None)

    async def _join(self, lookup: Lookup, first: Lookup, first_done: Future[None]) -> None:
        """Takes the values that the first one found. Never its error, which may come from a limit of its own."""
        self._observer.cache_lookups("local", "joined", len(lookup.local_keys))
        await asyncio.wrap_future(first_done)
        lookup.values, lookup.has_joined = list(first.values), True

    async def _ask_redis(self, lookup: Lookup) -> None:
        assert self.shared
        entries = await self.shared.read(list(lookup.redis_keys.values()))
        if entries is None:
            self._observer.cache_lookups("redis", "unavailable", len(lookup.redis_keys))
        lookup.redis_entries = {} if entries is None else dict(zip(lookup.redis_keys, entries, strict=True))

    def _take_redis_entries(self, lookup: Lookup) -> None:
        while lookup.redis_entries:
            index, entry = lookup.redis_entries.popitem()
            value = None if entry is None else unpack(lookup.redis_keys[index], entry)
            result = "miss" if entry is None else "damaged" if value is None else "hit"
            self._observer.cache_lookups("redis", result, 1)
            if value is not None:
                lookup.values[index], lookup.source = value, "redis"
                self.local.put(lookup.local_keys[index], lookup.subjects[index], value)
                del lookup.redis_keys[index]

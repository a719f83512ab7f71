"""Looks in each tier in turn, computes what is missing, and remembers it.

Operations call this, and they are synchronous. So where a lookup has to wait, for Redis or for an identical request,
it raises LookupPending. The runner waits on the event loop, which costs no thread, and then runs the operation again.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar

from tokenserve.serving.cache.entries import Scope, Subject, Value, key_for, key_prefix, unpack
from tokenserve.serving.cache.local_tier import LocalTier, local_key
from tokenserve.serving.cache.policy import KEYS_PER_ROUND_TRIP, Policy
from tokenserve.serving.cache.repeat_filter import RepeatFilter

if TYPE_CHECKING:
    from tokenserve.serving.cache.redis_tier import RedisTier

V = TypeVar("V", bound=Value)
Source = Literal["local", "redis", "miss", "bypass"]

# From this many characters, a request waits for an identical one. With fewer, it is quicker to repeat the work.
SHARED_WORK_FROM = 256 << 10


class LookupPending(Exception):
    def __init__(self, wait: Callable[[], Awaitable[None]]) -> None:
        self.wait = wait


class Observer(Protocol):
    def cache_lookups(self, tier: str, result: str, count: int) -> None: ...


class Lookup:
    """One request's way through the tiers, which lasts from one run of its operation to the next."""

    def __init__(self, scope: Scope, subjects: Sequence[Subject]) -> None:
        self.scope, self.subjects = scope, subjects
        self.values: list[Any] = [None] * len(subjects)  # None where there is none yet.
        self.source: Source = "local"  # The farthest place that any value came from.
        self.chars = 0  # Of the subjects that the in-process tier lacked.
        # These three are by index, and hold only subjects that the in-process tier lacked.
        self.local_keys: dict[int, Hashable] = {}
        self.redis_keys: dict[int, bytes] = {}
        self.redis_entries: dict[int, bytes | None] | None = None  # None until Redis has been asked.
        self.has_joined = False


class Cache:
    def __init__(self, policy: Policy, local: LocalTier, redis: "RedisTier | None", observer: Observer) -> None:
        self.policy, self.local, self.redis, self._observer = policy, local, redis, observer
        self.smallest_request = policy.smallest_request(redis is not None)
        self._repeat_filter = None if policy.always else RepeatFilter()
        self._flights: dict[Hashable, tuple[Lookup, Future[None]]] = {}

    def worth_looking_up(self, subjects: Sequence[Subject], local_from: int, redis_from: int) -> list[int]:
        """The indexes of the subjects that some tier may repay. The other arguments are the policy's thresholds."""
        chosen = []
        for index, subject in enumerate(subjects):
            chars = _chars_in(subject)
            if self._suits_redis(chars, redis_from) or (chars >= local_from and self._admits(subject[0])):
                chosen.append(index)
        return chosen

    def look_up(self, scope: Scope, subjects: Sequence[Subject], chosen: list[int], redis_from: int) -> Lookup:
        """Asks the in-process tier for the chosen subjects, and notes what Redis should be asked for."""
        lookup, for_redis, redis_chars = Lookup(scope, subjects), [], 0
        for index in chosen:
            subject = subjects[index]
            key = local_key(scope, subject)
            lookup.values[index] = self.local.get(key, subject)
            if lookup.values[index] is None:
                chars = _chars_in(subject)
                lookup.local_keys[index] = key
                lookup.chars += chars
                if self._suits_redis(chars, redis_from):
                    for_redis.append(index)
                    redis_chars += chars
        if redis_chars >= redis_from:
            for index in for_redis:
                lookup.redis_keys[index] = key_for(key_prefix(scope), *subjects[index])
        return lookup

    def values(self, lookup: Lookup, compute: Callable[[int], V]) -> list[V]:
        """Every subject's value. `compute` takes the index of one that no tier has."""
        if lookup.redis_keys:
            if lookup.redis_entries is None:
                raise LookupPending(partial(self._ask_redis, lookup))
            self._take_redis_entries(lookup)
        if lookup.chars >= SHARED_WORK_FROM and not lookup.has_joined and None in lookup.values:
            self._compute_once(lookup, compute)
        else:
            self._compute(lookup, compute)
        return lookup.values

    def write_back(self, lookup: Lookup) -> None:
        """Offers Redis the values that it lacked. Only the event loop calls this."""
        if self.redis and not lookup.has_joined:
            found = ((key, lookup.values[index]) for index, key in lookup.redis_keys.items())
            self.redis.write({key: value for key, value in found if value is not None})

    def _suits_redis(self, chars: int, redis_from: int) -> bool:
        return self.redis is not None and chars >= redis_from // KEYS_PER_ROUND_TRIP

    def _admits(self, text: str | bytes) -> bool:
        return self._repeat_filter is None or self._repeat_filter.admits(text)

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
                raise LookupPending(partial(self._join, lookup, first, first_done))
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
        assert self.redis
        entries = await self.redis.read(list(lookup.redis_keys.values()))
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


def _chars_in(subject: Subject) -> int:
    return len(subject[0]) + (len(subject[1]) if len(subject) == 2 else 0)

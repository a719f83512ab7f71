"""Looks in each tier in turn, computes what is missing, and remembers it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Literal

from tokenserve.cache.entries import Value, unpack
from tokenserve.cache.local import LocalTier

if TYPE_CHECKING:
    from tokenserve.cache.shared import SharedTier

Source = Literal["local", "redis", "miss", "bypass"]
# Given the indexes that were not found, gives their values.
Compute = Callable[[Sequence[int]], Awaitable[Sequence[Value]]]
Found = tuple[list[Value], Source]

# Each key in a batch has its own cost, which this many times less text than a whole round trip repays.
KEYS_PER_ROUND_TRIP = 16


class Cache:
    def __init__(
        self, local: LocalTier, shared: "SharedTier | None", on_lookups: Callable[[str, str, int], None]
    ) -> None:
        self.local, self.shared, self._on_lookups = local, shared, on_lookups
        self._flights: dict[tuple[bytes, ...], asyncio.Future[Found]] = {}

    async def fetch(self, keys: Sequence[bytes], sizes: Sequence[int], break_even: int, compute: Compute) -> Found:
        """Redis is asked only if the missing items' sizes add up to `break_even`."""
        values = [self.local.get(key) for key in keys]
        missing = [index for index, value in enumerate(values) if value is None]
        self._on_lookups("local", "hit", len(keys) - len(missing))
        source: Source = "local"
        if missing:
            self._on_lookups("local", "miss", len(missing))
            shareable = [index for index in missing if sizes[index] * KEYS_PER_ROUND_TRIP >= break_even]
            if self.shared is None or sum(sizes[index] for index in shareable) < break_even:
                shareable = []
            if shareable:
                await self._read_shared(keys, shareable, values)
                source = "redis"
            if unknown := [index for index in missing if values[index] is None]:
                source, shared = "miss", set(shareable)
                for index, value in zip(unknown, await compute(unknown), strict=True):
                    values[index] = value
                    self.local.put(keys[index], value)
                    if self.shared and index in shared:
                        self.shared.write(keys[index], value)
        return [value for value in values if value is not None], source

    async def fetch_once(self, keys: Sequence[bytes], sizes: Sequence[int], break_even: int, compute: Compute) -> Found:
        """As fetch, but identical requests at the same time share one answer."""
        request = tuple(keys)
        if flight := self._flights.get(request):
            self._on_lookups("local", "joined", len(keys))
            return (await asyncio.shield(flight))[0], "local"
        flight = self._flights[request] = asyncio.ensure_future(self.fetch(keys, sizes, break_even, compute))
        flight.add_done_callback(lambda _: self._flights.pop(request))
        return await asyncio.shield(flight)

    async def _read_shared(self, keys: Sequence[bytes], indexes: list[int], values: list[Value | None]) -> None:
        assert self.shared
        entries = await self.shared.read([keys[index] for index in indexes])
        if entries is None:
            self._on_lookups("redis", "unavailable", len(indexes))
            return
        for index, entry in zip(indexes, entries, strict=True):
            value = values[index] = None if entry is None else unpack(keys[index], entry)
            self._on_lookups("redis", "miss" if entry is None else "damaged" if value is None else "hit", 1)
            if value is not None:
                self.local.put(keys[index], value)

"""The Redis tier. It fails open: whatever goes wrong is a miss, and no request waits past the deadline."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from redis.asyncio import RedisCluster
from redis.exceptions import NoPermissionError, OutOfMemoryError, ReadOnlyError

from tokenserve.serving.cache.entries import Value, pack, size_of
from tokenserve.serving.cache.redis_client import connect, disconnect

FAILURES_TO_OPEN = 3
RETRY_SECONDS = 0.5
LONGEST_RETRY_SECONDS = 30.0
SECONDS_BETWEEN_WARNINGS = 60.0
# A command outlives its request's deadline by up to this, since cancelling it would close its connection.
COMMAND_SECONDS = 2.0
DEADLINE_STEPS = 20
SHORTEST_STEP_SECONDS = 0.002  # uvloop's timers count whole milliseconds, and round a shorter wait down to none.
MAX_READS = 64
# Each round trip has a connection to itself. Reads that find them all busy share the next round trip.
MAX_ROUND_TRIPS = 4
KEYS_TO_FILL_A_ROUND_TRIP = 1024
MAX_ENTRY_BYTES = 8 << 20
MAX_QUEUED_BYTES = 16 << 20
QUEUED_ENTRY_OVERHEAD = 256
IN_USE = "Redis is in use"

Entries = list[bytes | None]
Reads = dict[asyncio.Future[Entries | None], Sequence[bytes]]  # The keys of each read, by the future of its result.

logger = logging.getLogger("tokenserve")


@dataclass(frozen=True, slots=True)
class RedisOptions:
    url: str
    cluster: bool
    deadline_seconds: float
    lifetime_seconds: int


class RedisTier:
    """The breaker is open while there is no client. A background task finds Redis again; no request probes it."""

    def __init__(
        self, options: RedisOptions, on_breaker: Callable[[bool], None], on_writes: Callable[[str, int], None]
    ) -> None:
        self._options, self._on_breaker, self._on_writes = options, on_breaker, on_writes
        self._client: Any = None
        self._failures = 0
        self._last_failure: Exception | None = None
        self._waiting: Reads = {}
        self._round_trips: set[asyncio.Task[None]] = set()
        self._queued: dict[bytes, Value] = {}
        self._queued_bytes = 0
        self._wake = asyncio.Event()
        self._connecting: asyncio.Task[None] | None = None
        self._warned_at: dict[str, float] = {}
        self._sought_primary_at, self._seek_primary_every = -math.inf, RETRY_SECONDS

    async def start(self) -> None:
        """Waits briefly for the first connection, so that the first request can be a hit."""
        tried = asyncio.Event()
        self._on_breaker(True)
        self._connecting = asyncio.create_task(self._keep_connected(tried))
        with suppress(TimeoutError):
            await asyncio.wait_for(tried.wait(), RETRY_SECONDS)

    async def close(self) -> None:
        self._client = None
        tasks = [*self._round_trips, *([self._connecting] if self._connecting else [])]
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks, timeout=COMMAND_SECONDS)

    async def read(self, keys: Sequence[bytes]) -> list[bytes | None] | None:
        """One round trip. None if Redis was not asked, or did not answer in time."""
        if self._client is None or len(self._waiting) >= MAX_READS:
            return None
        result: asyncio.Future[Entries | None] = asyncio.get_running_loop().create_future()
        self._waiting[result] = keys
        self._send_waiting_reads()
        try:
            await asyncio.wait([result], timeout=self._options.deadline_seconds)
        finally:
            self._waiting.pop(result, None)
        return result.result() if result.done() else None

    def write(self, entries: Mapping[bytes, Value]) -> None:
        """Queues the entries, and drops those that do not fit. Only the event loop may call this."""
        for key, value in entries.items():
            size = size_of(value) + QUEUED_ENTRY_OVERHEAD
            if self._client is None or size > MAX_ENTRY_BYTES or self._queued_bytes + size > MAX_QUEUED_BYTES:
                self._on_writes("dropped", 1)
                continue
            self._queued[key] = value
            self._queued_bytes += size
            self._wake.set()

    def _send_waiting_reads(self) -> None:
        while self._waiting and self._client is not None and len(self._round_trips) < MAX_ROUND_TRIPS:
            reads: Reads = {}
            keys = 0
            while self._waiting and keys < KEYS_TO_FILL_A_ROUND_TRIP:
                oldest = next(iter(self._waiting))
                reads[oldest] = self._waiting.pop(oldest)
                keys += len(reads[oldest])
            task = asyncio.create_task(self._round_trip(self._client, reads))
            self._round_trips.add(task)
            task.add_done_callback(self._end_round_trip)

    def _end_round_trip(self, task: asyncio.Task[None]) -> None:
        self._round_trips.discard(task)
        self._send_waiting_reads()

    async def _round_trip(self, client: Any, reads: Reads) -> None:
        async with asyncio.TaskGroup() as group:
            fetch = group.create_task(_fetch(client, reads))
            # The deadline is waited out in steps. When our own event loop is late, only one step is lost to it, so
            # Redis still gets its time and is not blamed.
            step = max(self._options.deadline_seconds / DEADLINE_STEPS, SHORTEST_STEP_SECONDS)
            for _ in range(math.ceil(self._options.deadline_seconds / step)):
                await asyncio.wait([fetch], timeout=step)
                if fetch.done():
                    break
            if client is self._client:
                failure = fetch.result() if fetch.done() else _silence(self._options.deadline_seconds)
                self._failures, self._last_failure = self._failures + 1 if failure else 0, failure
                if self._failures >= FAILURES_TO_OPEN:
                    self._client = None
                    self._wake.set()

    async def _keep_connected(self, tried: asyncio.Event) -> None:
        logged = ""  # What the log last said of Redis: that it is in use, or the kind of error that it gave.
        while True:
            try:
                client = await self._connect()
                if logged != IN_USE:
                    logger.info(IN_USE)
                logged = IN_USE
                tried.set()
                await self._use(client)
            except Exception as error:
                if logged != type(error).__name__ and self._warn("Redis is out of use", error):
                    logged = type(error).__name__
            tried.set()
            await asyncio.sleep(RETRY_SECONDS)

    async def _connect(self) -> Any:
        async with asyncio.timeout(COMMAND_SECONDS):
            # One more connection is for the writes.
            return await connect(self._options.url, self._options.cluster, MAX_ROUND_TRIPS + 1)

    async def _use(self, client: Any) -> None:
        """Keeps the breaker closed, and writes what is queued, until Redis fails."""
        self._client, self._failures = client, 0
        self._on_breaker(False)
        try:
            while True:
                await self._wake.wait()
                self._wake.clear()
                entries, self._queued, self._queued_bytes = self._queued, {}, 0
                if self._client is None:
                    raise self._last_failure or _silence(self._options.deadline_seconds)
                # A Redis that is full or read-only refuses writes but still serves reads, so the breaker stays closed.
                refusal = await self._write(client, entries)
                if isinstance(refusal, ReadOnlyError):
                    self._warn("Redis is read-only, so new connections will look for the primary", refusal)
                    if renewed := await self._seek_primary():
                        replaced, client = client, renewed
                        await self._replace(replaced, renewed)
                elif refusal:
                    self._warn("Redis refuses writes, and is still used for reads", refusal)
        finally:
            self._client = None
            self._on_breaker(True)
            await disconnect(client)

    async def _write(self, client: Any, entries: Mapping[bytes, Value]) -> Exception | None:
        """Returns the reason, if Redis refused any entry."""
        pipeline = client.pipeline(transaction=False)
        for key, value in entries.items():
            pipeline.set(key, pack(key, value), ex=self._options.lifetime_seconds)
        try:
            async with asyncio.timeout(COMMAND_SECONDS):
                replies = await pipeline.execute(raise_on_error=False)
        except (NoPermissionError, OutOfMemoryError, ReadOnlyError) as error:
            replies = [error]
        stored = sum(reply is True for reply in replies)
        self._on_writes("stored", stored)
        self._on_writes("refused", len(entries) - stored)
        return next((reply for reply in replies if isinstance(reply, Exception)), None)

    async def _seek_primary(self) -> Any:
        """A new client, or None if it is too soon to make one or that fails.

        After a failover the address leads to the new primary, but open connections stay with the old one. The tries
        grow rarer, since the address may also be that of a replica for good.
        """
        waited = time.monotonic() - self._sought_primary_at
        if waited < self._seek_primary_every:
            return None
        is_new_trouble = waited > 2 * LONGEST_RETRY_SECONDS
        doubled = min(2 * self._seek_primary_every, LONGEST_RETRY_SECONDS)
        self._sought_primary_at = time.monotonic()
        self._seek_primary_every = RETRY_SECONDS if is_new_trouble else doubled
        try:
            return await self._connect()
        except Exception:
            return None

    async def _replace(self, old: Any, new: Any) -> None:
        """Reads go to the new client at once, and those that are under way finish on the old one."""
        self._client, self._failures = new, 0
        try:
            if self._round_trips:
                await asyncio.wait(set(self._round_trips))
        finally:
            await disconnect(old)

    def _warn(self, message: str, error: Exception) -> bool:
        """Logs a warning, unless it was logged lately for the same kind of error. Returns whether it did."""
        message = f"{message} ({type(error).__name__}"
        if time.monotonic() - self._warned_at.get(message, -math.inf) < SECONDS_BETWEEN_WARNINGS:
            return False
        self._warned_at[message] = time.monotonic()
        # The error of asyncio's own timeout has no words.
        logger.warning("%s: %.300s)", message, str(error) or _silence(COMMAND_SECONDS))
        return True


def _silence(seconds: float) -> TimeoutError:
    return TimeoutError(f"it did not answer within {seconds:g} seconds")


async def _fetch(client: Any, reads: Reads) -> Exception | None:
    """Gives each read its entries, or None. Returns the reason, if Redis gave no entries."""
    keys = [key for own_keys in reads.values() for key in own_keys]
    get_all = client.mget_nonatomic if isinstance(client, RedisCluster) else client.mget
    try:
        async with asyncio.timeout(COMMAND_SECONDS):
            entries = iter(await get_all(keys))
    except Exception as error:  # A cluster's errors share no base with the others.
        for result in reads:
            result.set_result(None)
        return error
    for result, own_keys in reads.items():
        result.set_result(list(islice(entries, len(own_keys))))
    return None

"""The Redis tier. It fails open: whatever goes wrong is a miss, and no request waits past the deadline."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from redis.asyncio import Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import OutOfMemoryError, ReadOnlyError, ResponseError

from tokenserve.cache.entries import Value, pack, size_of

FAILURES_TO_OPEN = 3
RETRY_SECONDS = 0.5
# A command outlives its request's deadline by up to this, since cancelling it would close its connection.
COMMAND_SECONDS = 2.0
MAX_READS = 64
MAX_ENTRY_BYTES = 8 << 20
MAX_QUEUED_BYTES = 16 << 20
QUEUED_ENTRY_OVERHEAD = 256

logger = logging.getLogger("tokenserve")


@dataclass(frozen=True, slots=True)
class SharedOptions:
    url: str
    cluster: bool
    deadline_seconds: float
    lifetime_seconds: int


class SharedTier:
    """The breaker is open while there is no client. A background task finds Redis again; no request probes it."""

    def __init__(
        self, options: SharedOptions, on_breaker: Callable[[bool], None], on_writes: Callable[[str, int], None]
    ) -> None:
        self._options, self._on_breaker, self._on_writes = options, on_breaker, on_writes
        self._client: Any = None
        self._failures = 0
        self._reads: set[asyncio.Task[list[bytes | None] | None]] = set()
        self._queued: dict[bytes, Value] = {}
        self._queued_bytes = 0
        self._wake = asyncio.Event()
        self._keeper: asyncio.Task[None] | None = None

    async def start(self) -> None:
        """Waits briefly for the first connection, so that the first request can be a hit."""
        tried = asyncio.Event()
        self._on_breaker(True)
        self._keeper = asyncio.create_task(self._keep_connected(tried))
        with suppress(TimeoutError):
            await asyncio.wait_for(tried.wait(), RETRY_SECONDS)

    async def close(self) -> None:
        tasks = [*self._reads, *([self._keeper] if self._keeper else [])]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def read(self, keys: Sequence[bytes]) -> list[bytes | None] | None:
        """One round trip. None if Redis was not asked, or did not answer in time."""
        if self._client is None or len(self._reads) >= MAX_READS:
            return None
        task = asyncio.create_task(self._read(self._client, keys))
        self._reads.add(task)
        task.add_done_callback(self._reads.discard)
        await asyncio.wait([task], timeout=self._options.deadline_seconds)
        entries = task.result() if task.done() else None
        self._failures = self._failures + 1 if entries is None else 0
        if self._failures >= FAILURES_TO_OPEN:
            self._client = None
            self._wake.set()
        return entries

    def write(self, entries: Mapping[bytes, Value]) -> None:
        """Queues the entries, and drops those that do not fit."""
        for key, value in entries.items():
            size = size_of(value) + QUEUED_ENTRY_OVERHEAD
            if self._client is None or size > MAX_ENTRY_BYTES or self._queued_bytes + size > MAX_QUEUED_BYTES:
                self._on_writes("dropped", 1)
                continue
            self._queued[key] = value
            self._queued_bytes += size
            self._wake.set()

    async def _read(self, client: Any, keys: Sequence[bytes]) -> list[bytes | None] | None:
        try:
            async with asyncio.timeout(COMMAND_SECONDS):
                return list(await (client.mget_nonatomic if isinstance(client, RedisCluster) else client.mget)(keys))
        except Exception:  # A cluster's errors share no base with the others.
            return None

    async def _keep_connected(self, tried: asyncio.Event) -> None:
        warned = False
        while True:
            try:
                async with asyncio.timeout(COMMAND_SECONDS):
                    client = await self._connect()
                try:
                    self._client, self._failures, warned = client, 0, False
                    self._on_breaker(False)
                    tried.set()
                    logger.info("Redis is in use")
                    await self._write_while_closed(client)
                finally:
                    self._client = None
                    self._on_breaker(True)
                    await _closed(client)
            except Exception as error:
                if not warned:
                    logger.warning("Redis is out of use until it answers (%s: %.200s)", type(error).__name__, error)
                warned = True
            tried.set()
            await asyncio.sleep(RETRY_SECONDS)

    async def _connect(self) -> Any:
        options: dict[str, Any] = {"protocol": 2, "retry": Retry(NoBackoff(), 0), "max_connections": MAX_READS + 1}
        client: Any = (RedisCluster if self._options.cluster else Redis).from_url(self._options.url, **options)
        try:
            if not self._options.cluster and await _is_cluster(client):
                await _closed(client)
                client = RedisCluster.from_url(self._options.url, **options)
            await client.ping()
        except BaseException:
            await _closed(client)
            raise
        return client

    async def _write_while_closed(self, client: Any) -> None:
        while True:
            await self._wake.wait()
            self._wake.clear()
            entries, self._queued, self._queued_bytes = self._queued, {}, 0
            if self._client is None:
                raise TimeoutError(f"{FAILURES_TO_OPEN} reads in a row failed or missed the deadline")
            pipeline = client.pipeline(transaction=False)
            for key, value in entries.items():
                pipeline.set(key, pack(key, value), ex=self._options.lifetime_seconds)
            # A Redis that is full or read-only refuses writes but still serves reads, so the breaker stays closed.
            stored = 0
            with suppress(OutOfMemoryError, ReadOnlyError):
                async with asyncio.timeout(COMMAND_SECONDS):
                    stored = sum(reply is True for reply in await pipeline.execute(raise_on_error=False))
            self._on_writes("stored", stored)
            self._on_writes("refused", len(entries) - stored)


async def _is_cluster(client: Any) -> bool:
    try:
        return bool((await client.info("cluster")).get("cluster_enabled"))
    except ResponseError:
        return False


async def _closed(client: Any) -> None:
    with suppress(Exception):
        await asyncio.wait_for(client.aclose(), RETRY_SECONDS)

"""Makes a Redis client whose connections are already open, and whose replies have a bound."""

import asyncio
from contextlib import suppress
from typing import Any

from redis.asyncio import Redis, RedisCluster
from redis.asyncio.connection import Connection, DefaultParser, SSLConnection, parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ClusterCrossSlotError, ConnectionError, InvalidResponse, NoPermissionError, ResponseError

from tokenserve.serving.cache.entries import FORMAT

# This is the most that one server may send in one round trip.
MAX_REPLY_BYTES = 32 << 20
CLOSE_SECONDS = 0.5
# A cluster goes by the part in braces, and keeps these two in different slots.
PROBE_KEYS = [FORMAT + b"{a}", FORMAT + b"{b}"]


async def connect(url: str, is_cluster: bool, connections: int) -> Any:
    """A client with this many connections open to each server. A cluster is recognized even if it is not declared.

    A handshake, with TLS and a password, takes several round trips, and no request has the time to wait for one.
    """
    client = await asyncio.to_thread(_client, url, False, connections)
    try:
        if await _belongs_to_cluster(client) or is_cluster:
            # The cluster's client would report a refusal of this as "Cluster mode is not enabled".
            await client.execute_command("CLUSTER SLOTS")
            await disconnect(client)
            client = await asyncio.to_thread(_client, url, True, connections)
        await client.initialize()
        nodes = client.get_primaries() if isinstance(client, RedisCluster) else [client]
        # Commands that are under way at the same time each open a connection. A refusal opens one as well.
        pings = [node.execute_command("PING") for node in nodes for _ in range(connections)]
        for reply in await asyncio.gather(*pings, return_exceptions=True):
            if isinstance(reply, BaseException) and not isinstance(reply, NoPermissionError):
                raise reply
    except BaseException:
        await disconnect(client)
        raise
    return client


async def disconnect(client: Any) -> None:
    with suppress(Exception):
        # On Python 3.11, wait_for can swallow a cancellation, and then shutdown would wait for ever.
        async with asyncio.timeout(CLOSE_SECONDS):
            await client.aclose()


async def _belongs_to_cluster(client: Any) -> bool:
    """It asks with the command that lookups use, so it needs no other right, and it raises if they would fail."""
    try:
        await client.mget(PROBE_KEYS)
    except ClusterCrossSlotError:
        return True
    except ResponseError as error:
        if str(error).startswith("unknown command"):
            raise ResponseError("the server has no MGET; if it is a Sentinel, give the primary's address") from None
        raise
    return False


def _client(url: str, is_cluster: bool, connections: int) -> Any:
    """This runs on a thread, because reading the trusted certificates takes tens of milliseconds."""
    # A cluster's client needs connections of its own to learn the layout, so the pool has room to spare.
    options: dict[str, Any] = {"protocol": 2, "retry": Retry(NoBackoff(), 0), "max_connections": 2 * connections}
    connection_class = _connection_class(url)
    if not is_cluster:
        client = Redis.from_url(url, **options)
        client.connection_pool.connection_class = connection_class
        return client
    # RedisCluster takes no connection class as an argument.
    cluster = RedisCluster.from_url(url, **options)
    cluster.connection_kwargs["connection_class"] = connection_class
    for node in cluster.startup_nodes:
        node.connection_class = connection_class
    return cluster


def _connection_class(url: str) -> Any:
    """The class for the URL's scheme, changed so that replies are bounded and all connections share one TLS context."""
    options: dict[str, Any] = dict(parse_url(url))
    base = options.get("connection_class", Connection)
    tls = None
    if base is SSLConnection:
        tls = SSLConnection(**{name: value for name, value in options.items() if name.startswith("ssl_")}).ssl_context
        tls.get()

    class BoundedConnection(base):  # type: ignore[misc, valid-type]
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"parser_class": BoundedParser})
            if tls is not None:
                self.ssl_context = tls

        async def send_packed_command(self, *arguments: Any, **options: Any) -> None:
            self._parser.received = 0
            await super().send_packed_command(*arguments, **options)

    return BoundedConnection


class BoundedParser(DefaultParser):  # type: ignore[misc, valid-type]
    """Anyone who can write to Redis can put 512 MB under each of our keys, and redis-py would read it all."""

    received = 0  # The bytes that have come since the last command was sent.

    async def read_from_socket(self) -> bool:
        data = await self._stream.read(self._read_size)
        if not data:
            raise ConnectionError("Redis closed the connection")
        self.received += len(data)
        if self.received > MAX_REPLY_BYTES:
            raise InvalidResponse(f"a reply is over {MAX_REPLY_BYTES:,} bytes")
        self._reader.feed(data)
        return True

"""The Redis tier against real servers: over TLS, through a failover, and with replies that are late or huge."""

import asyncio
import os
import threading
import time
import tracemalloc
from contextlib import ExitStack, contextmanager, suppress

import pytest
import redis
import uvloop

from tests.servers import RedisServer, certificate, free_port, join_in_a_cluster, wait_for
from tests.serving.cache.tiers import KEYS, PATIENT, Tier, connected, connections_made, warnings_in

DEFAULT_DEADLINE = 0.05


class Forwarder:
    """One address that leads new connections to `port`, as a load balancer or a name in the DNS does."""

    def __init__(self, port, delay=0):
        self.port, self.delay, self._links = port, delay, []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._link, "127.0.0.1", 0)
        self.url = f"redis://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        await asyncio.gather(*self._links)

    async def _link(self, from_client, to_client):
        self._links.append(asyncio.current_task())
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self.port)
        await asyncio.gather(self._copy(from_client, to_server), self._copy(from_server, to_client))

    async def _copy(self, reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(1 << 16):
                await asyncio.sleep(self.delay)
                writer.write(data)
        writer.close()


@contextmanager
def secured_redis(folder, nodes):
    """One server or a cluster, with TLS and a password. Gives the URL, the servers, and a client for the data."""
    cert, key = certificate(folder)
    ports, buses = [free_port() for _ in range(nodes)], [free_port() for _ in range(nodes)]
    with ExitStack() as stack:
        servers = []
        for port, bus in zip(ports, buses, strict=True):
            options = ["--tls-port", port, "--tls-cert-file", cert, "--tls-key-file", key, "--tls-ca-cert-file", cert]
            options += ["--tls-auth-clients", "no", "--requirepass", "sesame"]
            options += ["--cluster-enabled", "yes", "--tls-cluster", "yes", "--cluster-port", bus] * (nodes > 1)
            servers.append(stack.enter_context(RedisServer(*options, password="sesame")))
        if nodes > 1:
            join_in_a_cluster(servers, ports[0], buses[0])
        url = f"rediss://:sesame@127.0.0.1:{ports[0]}?ssl_ca_certs={cert}"
        yield url, servers, stack.enter_context((redis.RedisCluster if nodes > 1 else redis.Redis).from_url(url))


@pytest.fixture(scope="module", params=[1, 3])
def secured(request, tmp_path_factory):
    with secured_redis(tmp_path_factory.mktemp("redis"), request.param) as running:
        yield running


@pytest.mark.xdist_group("secured redis")
def test_no_read_waits_for_a_handshake(secured):
    async def read_together(url, servers):
        async with connected(url) as tier:
            before = connections_made(*servers)
            for _ in range(20):
                found = await asyncio.gather(*(tier.read([key, b"absent", KEYS[0]]) for key in KEYS))
                assert found == [[key.upper(), None, KEYS[0].upper()] for key in KEYS]
            assert connections_made(*servers) == before

    url, servers, client = secured
    for key in KEYS:
        client.set(key, key.upper())
    asyncio.run(read_together(url, servers))


def test_the_event_loop_runs_while_certificates_are_read(tmp_path):
    # Reading a named pipe blocks until it is written to, and this one is written to only if the event loop runs.
    os.mkfifo(pipe := tmp_path / "pipe")
    loop_ran, outcomes = threading.Event(), []

    def supply_certificate():
        with pipe.open("wb") as writer:
            loop_ran.clear()
            outcomes.append(loop_ran.wait(PATIENT))
            writer.write((tmp_path / "cert.pem").read_bytes())
            (tmp_path / "cert.pem").replace(pipe)

    async def connect(url):
        tier = Tier(url.replace("cert.pem", "pipe"), PATIENT)
        starting = asyncio.create_task(tier.start())
        while not outcomes:
            loop_ran.set()
            await asyncio.sleep(0.005)
        await starting
        await tier.close()

    with secured_redis(tmp_path, 1) as (url, _, _):
        threading.Thread(target=supply_certificate, daemon=True).start()
        asyncio.run(connect(url))
    assert outcomes == [True]


def test_writes_reach_the_new_primary_after_a_failover(caplog):
    async def fail_over(old, new):
        async with Forwarder(old.port) as address, connected(address.url) as tier:
            await tier.write_until(lambda: new.client.dbsize())
            new.client.replicaof("NO", "ONE")
            old.client.replicaof("127.0.0.1", new.port)
            address.port = new.port
            new.client.flushall()
            await tier.write_until(lambda: new.client.dbsize())
            assert tier.breaker == [True, False]

    with (
        RedisServer("--repl-diskless-sync-delay", 0) as primary,
        RedisServer("--replicaof", "127.0.0.1", primary.port) as replica,
    ):
        asyncio.run(fail_over(primary, replica))
    assert ["read-only" in warning for warning in warnings_in(caplog)] == [True]


@pytest.mark.parametrize("fault", ["read-only", "full"])
def test_a_redis_that_refuses_writes_serves_reads_and_causes_one_warning(caplog, fault):
    async def read_and_write(server, before):
        async with connected(server.url) as tier:
            writing = asyncio.create_task(tier.write_until(lambda: tier.writes["refused"] >= 300))
            while not writing.done():
                assert await tier.read([b"key"]) == [b"value"]
            await writing
            assert tier.breaker == [True, False]
        # A client has five connections. To make one for each refused write would take 1,500.
        assert connections_made(server) - before <= (5 if fault == "full" else 40)

    with RedisServer("--repl-diskless-sync-delay", 0) as primary, ExitStack() as stack:
        primary.client.set("key", "value")
        if fault == "full":
            (server := primary).client.config_set("maxmemory", 1)
        else:
            server = stack.enter_context(RedisServer("--replicaof", "127.0.0.1", primary.port))
            wait_for(server.client.dbsize)
        asyncio.run(read_and_write(server, connections_made(server)))
    assert len(warnings_in(caplog)) == 1


def test_redis_is_not_blamed_when_our_event_loop_is_late():
    async def read_with_stalls(url):
        async with connected(url, DEFAULT_DEADLINE) as tier:
            for _ in range(6):
                asyncio.get_running_loop().call_soon(time.sleep, 2 * DEFAULT_DEADLINE)
                await tier.read([b"key"])
            await asyncio.sleep(2 * DEFAULT_DEADLINE)
            assert tier.breaker == [True, False]

    with RedisServer() as server:
        asyncio.run(read_with_stalls(server.url))


def test_a_short_deadline_is_waited_out_on_uvloop():
    async def answered_reads(server):
        async with Forwarder(server.port, delay=0.001) as slow, connected(slow.url, deadline=0.01) as tier:
            return [await tier.read(KEYS) for _ in range(20)].count([None] * len(KEYS))

    with RedisServer() as server:
        # A busy machine may really miss the deadline, so one good run is enough.
        assert any(uvloop.run(answered_reads(server)) > 10 for _ in range(5))


def test_a_redis_that_stays_slow_opens_the_breaker_and_causes_one_warning(caplog):
    async def read_slowly(server):
        async with Forwarder(server.port, delay=0.05) as address, connected(address.url, 0.01) as tier:
            async with asyncio.timeout(30):
                while tier.breaker.count(False) < 3:
                    assert await tier.read([b"key"]) is None
                    await asyncio.sleep(0.005)

    with RedisServer() as server:
        asyncio.run(read_slowly(server))
    assert len(warnings_in(caplog)) == 1


@pytest.mark.xdist_group("secured redis")
def test_a_huge_reply_is_a_miss_and_is_not_read_to_its_end(secured):
    async def read_huge(url):
        async with connected(url) as tier:
            tracemalloc.start()
            try:
                is_miss = await tier.read([b"large"] * 50) is None
                peak = tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()
            assert is_miss
            assert peak < 100 << 20
            # The bound is for each round trip, and these are over it between them.
            for _ in range(40):
                assert [len(entry) for entry in await tier.read([b"large"])] == [4 << 20]

    url, _, client = secured
    client.set("large", bytes(4 << 20))
    asyncio.run(read_huge(url))

"""Redis users who may not run every command."""

import asyncio

import pytest

from tests.servers import RedisServer, until
from tests.serving.cache.tiers import KEYS, Tier, connected, connections_made, warnings_in

pytestmark = pytest.mark.xdist_group("redis cluster")


@pytest.fixture(scope="module")
def setups(cluster):
    with RedisServer() as server:
        yield {"one": [server], "cluster": cluster}


def url_of_user(servers, rules):
    for server in servers:
        server.client.execute_command("ACL", "SETUSER", "cache", "reset", "on", ">sesame", *rules.split())
        server.client.flushall()
    return servers[0].url.replace("//", "//cache:sesame@")


@pytest.mark.parametrize(
    ("setup", "rules"),
    [
        ("one", "~* +@read +@write"),
        ("one", "~tokenserve:* +mget +set"),
        ("cluster", "~* +@all -@dangerous"),
        ("cluster", "~tokenserve:* +mget +set +cluster|slots +command"),
    ],
)
def test_a_user_with_few_rights_gets_hits_on_connections_that_are_already_open(setups, setup, rules, caplog):
    async def write_and_read(url):
        async with connected(url) as tier:
            before = connections_made(*servers)
            tier.write(dict.fromkeys(KEYS, 7))
            await until(lambda: tier.writes["stored"] == len(KEYS))
            found = await asyncio.gather(*(tier.read([key, KEYS[0]]) for key in KEYS))
            assert {entry[4:] for entries in found for entry in entries} == {(7).to_bytes(8, "little")}
            assert connections_made(*servers) == before

    asyncio.run(write_and_read(url_of_user(servers := setups[setup], rules)))
    assert warnings_in(caplog) == []


@pytest.mark.parametrize(
    ("setup", "rules", "cause"),
    [
        ("one", "~* +@all -mget", "'mget' command"),
        ("one", "~other:* +@all", "keys"),
        ("one", "~* +@all -set", "'set' command"),
        ("cluster", "~* +@all -set", "'set' command"),
        ("cluster", "~* +@read +@write", "'cluster|slots' command"),
        ("cluster", "~* +@read +@write +cluster|slots", "'command' command"),
    ],
)
def test_the_log_names_the_right_that_is_missing(setups, setup, rules, cause, caplog):
    async def use(url):
        await (tier := Tier(url)).start()
        await tier.write_until(lambda: warnings_in(caplog))
        await tier.close()

    asyncio.run(use(url_of_user(setups[setup], rules)))
    assert cause in warnings_in(caplog)[0]


def test_the_log_names_a_right_that_is_withdrawn_and_then_a_new_cause(setups, caplog):
    async def read_until(tier, cause):
        async with asyncio.timeout(10):
            while not any(cause in warning for warning in warnings_in(caplog)):
                await tier.read(KEYS)
                await asyncio.sleep(0.005)

    async def use(server):
        async with connected(url_of_user([server], "~* +@all")) as tier:
            server.client.execute_command("ACL", "SETUSER", "cache", "-mget")
            await read_until(tier, "'mget' command")
            server.client.execute_command("ACL", "SETUSER", "cache", "resetpass")
            await read_until(tier, "password")

    asyncio.run(use(*setups["one"]))
    assert not any("Timeout" in warning or "sesame" in warning for warning in warnings_in(caplog))


def test_the_log_says_that_a_sentinel_is_not_a_server(tmp_path, caplog):
    async def use(url):
        await (tier := Tier(url)).start()
        await until(lambda: warnings_in(caplog))
        await tier.close()
        assert tier.breaker == [True]

    (config := tmp_path / "sentinel.conf").touch()
    with RedisServer("--sentinel", config=config) as sentinel:
        asyncio.run(use(sentinel.url))
    assert "Sentinel" in warnings_in(caplog)[0]

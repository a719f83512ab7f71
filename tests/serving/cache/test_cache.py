"""The cache as clients see it, with real Redis servers."""

import itertools
import json
import random
import signal
from contextlib import ExitStack

import pytest
import tokenizers
from tokenserve.catalog import published

from tests.servers import COMMAND, RedisServer, certificate, free_port, repeating, serving, wait_for
from tests.texts import PROSE
from tests.wire import connection, post, read_answer

FILE = published.bundled()["tiny-wordpiece"]
REFERENCE = tokenizers.Tokenizer.from_file(str(FILE))
LARGE = PROSE * 1000
PATIENT = ("--redis-timeout", "2")


def replica(url, *options, source=FILE, command=None):
    return serving("-v", f"m={source}", "--redis-url", url, *options, command=command)


def ids_of(text):
    return REFERENCE.encode(text, add_special_tokens=False).ids


def asked(server, route="/v1/encode", **fields):
    reply = server.post(route, **fields)
    assert reply.status_code == 200, reply.text
    return reply.headers["x-cache"], reply.json()


def written(server, count):
    wait_for(lambda: server.metric("redis_writes_total", result="stored") >= count)


def check_that_the_second_gets_a_hit(first, second, small_from):
    assert [asked(first, text=text)[0] for text in ("small", "small", LARGE)] == [*small_from[:2], "miss"]
    written(first, 1 + (small_from[0] == "miss"))
    source, reply = asked(second, text=LARGE)
    assert (source, reply["ids"]) == ("redis", ids_of(LARGE))
    assert [asked(second, text=text)[0] for text in (LARGE, "small")] == ["local", small_from[2]]


def test_a_second_replica_gets_a_hit():
    """The two have different interpreters, so that they do not hash strings alike."""
    with (
        RedisServer() as redis,
        replica(redis.url, *PATIENT) as first,
        replica(redis.url, *PATIENT, command=COMMAND) as second,
    ):
        check_that_the_second_gets_a_hit(first, second, ["bypass"] * 3)


@pytest.mark.xdist_group("redis cluster")
def test_through_a_cluster_with_everything_cached(cluster):
    for node in cluster:
        node.client.flushall()
    options = ("--cache-policy=always", *PATIENT)
    with replica(cluster[0].url, *options) as first, replica(cluster[1].url, *options) as second:
        check_that_the_second_gets_a_hit(first, second, ["miss", "local", "redis"])
        texts = [f"text {number}" for number in range(60)]
        asked(first, "/v1/encode/batch", texts=texts)
        written(first, 62)
        source, reply = asked(second, "/v1/encode/batch", texts=texts)
        assert (source, [result["ids"] for result in reply["results"]]) == ("redis", list(map(ids_of, texts)))
        assert all(node.client.dbsize() for node in cluster)


@pytest.fixture
def secured(tmp_path):
    """A Redis with TLS and a password, and its URL."""
    (cert, key), port = certificate(tmp_path), free_port()
    tls = ["--tls-port", port, "--tls-cert-file", cert, "--tls-key-file", key, "--tls-auth-clients", "no"]
    with RedisServer(*tls, "--requirepass", "sesame", password="sesame") as redis:
        yield redis, f"rediss://:sesame@127.0.0.1:{port}?ssl_ca_certs={cert}"


def test_a_wrong_password_is_a_miss_and_is_not_logged(secured):
    with replica(secured[1].replace("sesame", "barley"), "--cache-policy=always") as locked_out:
        assert asked(locked_out, text="a")[0] == "miss"
        wait_for(lambda: "Redis is out of use" in locked_out.log)
        assert "barley" not in locked_out.log


def test_nothing_stale_nothing_readable_and_damage_is_a_miss(tmp_path, secured):
    document, changed = json.loads(FILE.read_text()), tmp_path / "tokenizer.json"
    document["normalizer"]["lowercase"] = False
    changed.write_text(json.dumps(document))
    options = ("--cache-policy=always", "--cache-bytes=0", *PATIENT)
    text = "The [SEP] sécret words"
    variations = [
        {
            "add_special_tokens": add,
            "parse_special_tokens": parse,
            "offsets": unit,
            "max_tokens": limit,
            "text_pair": pair,
        }
        for add, parse, unit, limit, pair in itertools.product(
            [False, True], [False, True], [None, "char", "byte"], [None, 5], [None, "", "b"]
        )
    ]
    redis, url = secured
    with replica(url, *options) as server, replica(url, *options, source=changed) as other:
        wait_for(lambda: server.metric("redis_breaker_open") == 0)
        count = asked(server, "/v1/count", text=text)[1]["count"]
        written(server, 1)
        assert redis.client.get(redis.client.randomkey())[4:] == count.to_bytes(8, "little")
        first = [asked(server, text=text, **fields) for fields in variations]
        assert {source for source, _ in first} == {"miss"}
        written(server, 1 + len(variations))
        assert [asked(server, text=text, **fields) for fields in variations] == [("redis", reply) for _, reply in first]
        assert asked(other, text=text)[0] == "miss"

        keys = redis.client.keys()
        entries = redis.client.mget(keys)
        assert all(0 < redis.client.ttl(key) <= 3600 for key in keys)
        assert not any(b"words" in data for data in keys + entries)
        damages = [
            lambda e: e[:-1],
            lambda e: e[:-1] + bytes([e[-1] ^ 1]),
            lambda e: b"",
            lambda e: entries[entries.index(e) - 1],
        ]
        redis.client.mset({key: damage(entry) for key, entry, damage in zip(keys, entries, itertools.cycle(damages))})
        assert [asked(server, text=text, **fields) for fields in variations] == first

        redis.client.config_resetstat()
        asked(server, "/v1/count/batch", texts=list("abcdefgh"))
        assert redis.client.info("commandstats")["cmdstat_mget"]["calls"] == 1


def test_without_redis_the_local_tier_is_bounded_and_large_twins_are_computed_once():
    with serving("-v", "tiny-bpe", "--cache-bytes=100000", "--cache-policy=always") as server:
        assert [asked(server, "/v1/count", text="")[0] for _ in "12"] == ["miss", "local"]
        assert asked(server, text="a", sample={"dropout": 0.1, "seed": 1})[0] == "bypass"
        asked(server, "/v1/encode/batch", texts=[f"{number} {PROSE}" for number in range(1000)])
        assert 90_000 < server.metric("cache_bytes") <= 100_000
        assert asked(server, "/v1/count", text="")[0] == "miss"
        slow = random.Random(0).randbytes(450_000).hex().translate(str.maketrans("0123456789", "ghijklmnop"))
        sent = post("/v1/encode", {"text": slow, "offsets": "char"})
        with ExitStack() as stack:
            twins = [stack.enter_context(connection(server, sent[:-1])) for _ in range(4)]
            wait_for(lambda: server.metric("bytes_in_flight") > 4 * len(slow))
            for twin in twins:
                twin.sendall(sent[-1:])
            sources = sorted(read_answer(twin.makefile("rb")).headers["x-cache"] for twin in twins)
        assert sources == ["local", "local", "local", "miss"]
    with serving("-v", "tiny-bpe", "--cache-policy=off") as server:
        assert [asked(server, text="a")[0] for _ in "12"] == ["bypass", "bypass"]


def test_whatever_happens_to_redis_replies_stay_right_and_hits_come_back():
    expected = {text: ids_of(text) for text in (f"{number} {PROSE[:60]}" for number in range(20))}
    with RedisServer() as redis, replica(redis.url, "--cache-policy=always", "--cache-bytes=0") as server:

        def ask(client):
            text = random.choice(list(expected))
            reply = client.post(f"{server.url}/v1/encode", json={"text": text})
            assert reply.json()["ids"] == expected[text]
            return reply.headers["x-cache"]

        def fill():
            redis.client.flushall()
            redis.client.config_set("maxmemory", 1)
            redis.client.flushall()

        faults = [
            (redis.kill, redis.start),
            (lambda: redis.process.send_signal(signal.SIGSTOP), lambda: redis.process.send_signal(signal.SIGCONT)),
            (fill, lambda: redis.client.config_set("maxmemory", 0)),
        ]
        with repeating(ask) as sources:
            for damage, mend in faults:
                wait_for(lambda: sources[-10:] == ["redis"] * 10)
                damage()
                wait_for(lambda: sources[-30:] == ["miss"] * 30)
                assert damage is fill or wait_for(lambda: server.metric("redis_breaker_open") == 1)
                mend()
            wait_for(lambda: sources[-10:] == ["redis"] * 10)
        assert server.metric("redis_writes_total", result="refused") > 0

"""A config file or a set of variables that was written for the release gives the same service."""

import base64
import json
import shutil
import socket
import ssl
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from tests.release.comparing import assert_kept
from tests.release.http_requests import CHAT, DAY, TEXT, Request, get, post
from tests.release.versions import NEW, OLD, on_both
from tests.servers import RedisServer, certificate, free_port, wait_for

CONFIG = (Path(__file__).parent / "every_key.toml").read_text()
PRINT_KEYS = """
import json
from tokenserve.billing.prices import PriceSpec
from tokenserve.catalog.vocabularies import VocabularySpec
from tokenserve.settings import Settings
print(json.dumps([list(Settings.model_fields), VocabularySpec.__slots__, list(PriceSpec.model_fields)]))
"""
# The image sets these.
SET_ELSEWHERE = {"preinstalled", "address_file"}
# These settings have no effect that a test could see quickly. The other tests here see the rest at work.
UNOBSERVED = [
    "log_level",
    "workers",
    "offline",
    "cache_bytes",
    "redis_cluster",
    "redis_timeout",
    "redis_min_chars",
    "max_bytes_in_flight",
    "max_requests_in_flight",
    "header_timeout",
    "body_timeout",
    "keep_alive",
    "drain_seconds",
    "shutdown_timeout",
]
SETTING_PROBES = [
    get(200, "/v1/models"),
    post(200, "/v1/encode", text=TEXT),
    post(200, "/tokenize", model="no-such-model", prompt="a"),
    Request(401, "GET", "/v1/models", credentials=()),
    Request(200, "GET", "/tokens/v1/models", credentials=(("x-api-key", "key-from-a-file"),)),
    Request(
        200, "OPTIONS", "/v1/count", None, {"origin": "https://app.example", "access-control-request-method": "POST"}
    ),
    get(404, "/metrics"),
    post(200, f"/v1/estimate?{DAY}&output_tokens=9&cached_tokens=1&cache_write_tokens=2", model="mine", messages=CHAT),
    post(200, f"/v1/estimate?{DAY}&output_tokens=9&tier=batch", model="mine", messages=CHAT),
    post(413, "/v1/count", text="a" * 20_000),
    post(413, "/v1/count/batch", texts=["a"] * 9),
    post(413, "/v1/count", text=[[[[[[[[[["a"]]]]]]]]]]),
    post(413, "/v1/count", text=[[]] * 200),
    post(413, "/v1/count", text="a " * 3000),
    post(413, "/v1/encode", text="a " * 600),
    post(413, "/v1/encode", text="a " * 300, pieces=True),
    post(413, "/v1/decode", ids=[200] * 450),
    post(413, "/v1/explain", text="a " * 60),
    post(413, "/v1/explain", text="a", nbest=4),
]
VOCABULARY_TABLE_PROBES = [
    post(200, "/v1/encode", model="/mnt/models/base", messages=CHAT, offsets="char"),
    post(200, "/v1/encode", model="ranks", text="ab ab<|end|>", parse_special_tokens=True),
    post(200, "/v1/encode", model="ranks-as-gpt2", text="ab ab<|endoftext|>", parse_special_tokens=True),
    post(200, "/v1/encode", model="cased", text="Hello hello"),
    post(404, "/v1/encode", model="absent", text="a"),
]


@pytest.fixture(scope="module")
def stored(tmp_path_factory, trained_folder):
    """The files that the config names."""
    folder = tmp_path_factory.mktemp("stored")
    certificate(folder)
    (folder / "keys.txt").write_text("key-from-a-file\n")
    shutil.copytree(trained_folder, folder / "mine")
    tokens = [*(bytes([byte]) for byte in range(256)), b"ab", b" ab"]
    ranks = [f"{base64.b64encode(token).decode()} {rank}\n" for rank, token in enumerate(tokens)]
    (folder / "ranks.tiktoken").write_text("".join(ranks))
    (folder / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nHello\nhello\n")
    (folder / "mine" / "chat_template.jinja").write_text("{{ messages[-1].content }}")
    (folder / "chat.jinja").write_text("{{ greeting }}{% for message in messages %} {{ message.content }}{% endfor %}")
    return folder


def config_text(redis_url, grpc_port, uds=None):
    """The config listens either on a Unix socket or with TLS."""
    listener = f'uds = "{uds}"' if uds else 'tls_cert = "cert.pem"\ntls_key = "key.pem"'
    return f'redis_url = "{redis_url}"\ngrpc_port = {grpc_port}\nmetrics_port = {free_port()}\n{listener}\n{CONFIG}'


def as_variables(config, folder):
    """A variable cannot hold a vocabulary's table, and its paths are not relative to the config."""
    settings = tomllib.loads(config)
    settings |= {
        key: str(folder / settings[key]) for key in ("tls_cert", "tls_key", "api_keys_file") if key in settings
    }
    settings |= {"vocabulary": f"tiny-unigram,mine={folder / 'mine'}", "api_keys": ",".join(settings["api_keys"])}
    settings["cors_origin"] = ",".join(settings["cors_origin"])
    return {
        f"TOKENSERVE_{key.upper()}": value if isinstance(value, str) else json.dumps(value)
        for key, value in settings.items()
    }


def behaviour(version, stored, given_as, listener, probes):
    # A Unix socket's path has to be short, which pytest's temporary folders are not.
    with RedisServer() as redis, tempfile.TemporaryDirectory() as sockets:
        grpc_port, uds = free_port(), f"{sockets}/http" if listener == "uds" else None
        config, path = config_text(redis.url, grpc_port, uds), stored / f"{version.name}.toml"
        path.write_text(config)
        env = {"TOKENSERVE_CONFIG": str(path)} if given_as == "config" else as_variables(config, stored)
        trust = ssl.create_default_context(cafile=stored / "cert.pem")
        with version.serving(env=env, transport=httpx.HTTPTransport(uds=uds, verify=trust)) as server:
            replies = {f"{number} {probe}": probe.send(server) for number, probe in enumerate(probes)}
            socket.create_connection(("127.0.0.1", grpc_port)).close()
            texts = (f"text {number}" for number in range(10_000))
            wait_for(
                lambda: post(200, "/v1/count", text=next(texts)).send(server) and redis.client.dbsize(), seconds=10
            )
            return {
                "replies": replies,
                "address": server.url.rstrip("0123456789"),
                "cache_ttl_in_hours": round(redis.client.ttl(redis.client.randomkey()) / 3600),
                "log_is_json": server.log.startswith("{"),
                "good_requests_are_logged": "/tokenize" in server.log,
            }


@pytest.mark.parametrize("listener", ["tls", "uds"])
@pytest.mark.parametrize("given_as", ["config", "variables"])
def test_the_same_settings_give_the_same_service(given_as, listener, stored):
    probes = SETTING_PROBES + (VOCABULARY_TABLE_PROBES if given_as == "config" else [])
    old, new = on_both(lambda version: behaviour(version, stored, given_as, listener, probes))
    assert [reply["status"] for reply in old["replies"].values()] == [probe.status for probe in probes]
    assert_kept(old, new)


def test_the_config_uses_every_released_key():
    settings, vocabulary_keys, price_keys = map(set, OLD.python_output("-c", PRINT_KEYS))
    config = tomllib.loads(config_text("", 1)) | tomllib.loads(config_text("", 1, uds="http"))
    assert set(config) | SET_ELSEWHERE == settings
    assert {key for table in config["vocabulary"] for key in table} == vocabulary_keys
    assert set(config["prices"]["mine"]) == price_keys


@pytest.mark.parametrize("given_as", ["config", "variables"])
def test_the_host_and_port_are_still_read(given_as, tmp_path):
    """The other tests need a free port on 127.0.0.1, so this one names an address that it has taken itself."""
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port, path = taken.getsockname()[1], tmp_path / "config.toml"
        path.write_text(f'host = "localhost"\nport = {port}')
        variables = {"TOKENSERVE_HOST": "localhost", "TOKENSERVE_PORT": str(port)}
        env = {"TOKENSERVE_CONFIG": str(path)} if given_as == "config" else variables
        for done in on_both(lambda version: version.run("serve", "--vocabulary=./absent", env=env)):
            assert done.returncode == 1
            assert f"localhost:{port}" in done.stderr


def test_variables_without_a_visible_effect_are_still_read():
    """An unknown variable is ignored, so a refusal that names the setting shows that it was read."""

    def is_read(name):
        variables = {"TOKENSERVE_PORT": "0", f"TOKENSERVE_{name.upper()}": "nonsense"}
        # The absent vocabulary stops a server that has ignored the variable.
        complaint = NEW.run("serve", "--vocabulary=./absent", env=variables).stderr
        return name in complaint.lower().replace("-", "_")

    with ThreadPoolExecutor(2) as pool:
        assert [name for name, read in zip(UNOBSERVED, pool.map(is_read, UNOBSERVED), strict=True) if not read] == []

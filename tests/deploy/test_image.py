"""What the image relies on, outside an image: its health check, and serving what it was built with."""

import signal
import socket
import ssl
import sys
from pathlib import Path

import httpx
import pytest
from tokenserve.billing.resolver import resolver_for
from tokenserve.catalog import published
from tokenserve.serving.settings import read_config, settings_from

from tests.references import data_path
from tests.servers import certificate, run, serving, wait_for

HEALTH_CHECK = Path(__file__).parents[2] / "deploy" / "healthcheck.py"
BUNDLED = list(published.bundled())


def check_health(env):
    return run("-I", "-S", HEALTH_CHECK, env=env, command=[sys.executable])


@pytest.fixture
def env(tmp_path):
    return {"TOKENSERVE_ADDRESS_FILE": str(tmp_path / "address")}


@pytest.mark.slow
def test_the_health_check_follows_a_port_from_a_flag_and_tls_from_a_config(tmp_path, env):
    cert, key = certificate(tmp_path)
    (config := tmp_path / "config.toml").write_text(f'tls_cert = "{cert.name}"\ntls_key = "{key.name}"')
    assert "not listening" in check_health(env).stderr
    with serving(
        "-v", "tiny-bpe", "--config", config, env=env, verify=ssl.create_default_context(cafile=cert)
    ) as server:
        assert check_health(env).returncode == 0
        server.process.send_signal(signal.SIGTERM)
        wait_for(lambda: server.client.get("/health").status_code == 503)
        draining = check_health(env)
        assert (draining.returncode, "503" in draining.stderr) == (1, True)


@pytest.mark.slow
def test_the_health_check_follows_a_unix_socket_from_a_variable(tmp_path_factory, env):
    path = str(tmp_path_factory.mktemp("uds") / "a b.sock")
    with serving("-v", "tiny-bpe", env=env | {"TOKENSERVE_UDS": path}, transport=httpx.HTTPTransport(uds=path)):
        assert check_health(env).returncode == 0


def test_the_health_check_fails_when_nothing_listens(env):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        Path(env["TOKENSERVE_ADDRESS_FILE"]).write_text(f"http 0.0.0.0 {closed.getsockname()[1]}")
        assert check_health(env).returncode == 1


def served(flags=None, config=None):
    resolver = resolver_for(settings_from(flags or {}, read_config(config) if config else {}))
    return [model.name for model in resolver.models], resolver.default_model


@pytest.fixture
def preinstalled(tmp_path, monkeypatch):
    for name in ("first", "second"):
        (tmp_path / f"{name}.json").write_bytes(published.bundled()["tiny-bpe"].read_bytes())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOKENSERVE_PREINSTALLED", "first.json  second.json")


def test_what_is_preinstalled_is_served_beside_the_bundled_vocabularies(preinstalled):
    assert served() == ([*BUNDLED, "first", "second"], "first")
    assert served({"default_model": "second"})[1] == "second"


def test_a_bundled_vocabulary_is_the_default_if_it_is_preinstalled_first(preinstalled, monkeypatch):
    monkeypatch.setenv("TOKENSERVE_PREINSTALLED", "tiny-wordpiece first.json")
    assert served() == ([*BUNDLED, "first"], "tiny-wordpiece")


def test_a_hosted_model_that_is_preinstalled_is_not_lost_and_may_be_the_default(preinstalled, monkeypatch, caplog):
    monkeypatch.setenv("TOKENSERVE_PREINSTALLED", "claude-opus-5 first.json")
    assert served() == ([*BUNDLED, "first"], "first")
    monkeypatch.setenv("TOKENSERVE_PREINSTALLED", "claude-opus-5")
    resolver = resolver_for(settings_from({}, {}))
    assert (resolver.default_model, resolver.hosted_meaning("claude-opus-5")) == ("claude-opus-5", "claude-opus-5")
    assert caplog.text == ""


def test_named_vocabularies_replace_what_is_preinstalled(preinstalled, tmp_path, monkeypatch):
    (config := tmp_path / "config.toml").write_text('vocabulary = ["tiny-unigram"]')
    assert served(config=config) == (["tiny-unigram"], "tiny-unigram")
    assert served({"vocabulary": ["tiny-bpe"]}) == (["tiny-bpe"], "tiny-bpe")
    monkeypatch.setenv("TOKENSERVE_VOCABULARY", "tiny-wordpiece")
    assert served() == (["tiny-wordpiece"], "tiny-wordpiece")


@pytest.mark.slow
def test_the_usual_default_model_stays_the_default_if_it_is_preinstalled(preinstalled, monkeypatch):
    data_path("vocabularies", "tiktoken-cache")
    monkeypatch.setenv("TOKENSERVE_PREINSTALLED", "first.json gpt-4o")
    assert served() == ([*BUNDLED, "first", "o200k_base"], "o200k_base")

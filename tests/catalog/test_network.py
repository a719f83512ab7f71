"""Downloads through real proxies and from a host with a certificate authority of its own, all on loopback."""

import hashlib
import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest
from tokenserve.catalog import published
from tokenserve.catalog.downloads import fetch_url
from tokenserve.errors import VocabularyUnavailable

from tests import gguf_files
from tests.catalog.local_hub import local_hub
from tests.servers import certificate, free_port, program, run, wait_for

# The proxies connect from this address, so the hub can tell whether anything went around them.
PROXY_ADDRESS = "127.0.0.2"
PASSWORD = "hunter2"
TOKENIZER = published.bundled()["tiny-bpe"]

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="other systems have only one loopback address")


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return certificate(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def hub(tmp_path, monkeypatch, authority):
    """A hub over TLS, which this process and its children are pointed at and trust."""
    (repository := tmp_path / "ann" / "tiny").mkdir(parents=True)
    shutil.copy(TOKENIZER, repository)
    gguf_files.write(repository / "tiny.gguf", gguf_files.of_byte_level(TOKENIZER, "gpt-2"))
    for name in [name for name in os.environ if name.upper().endswith("_PROXY") or name.startswith("SSL_CERT_")]:
        monkeypatch.delenv(name)
    with local_hub(tmp_path, authority) as hub:
        for name, value in (hub.env | {"NO_PROXY": "", "SSL_CERT_FILE": str(authority[0])}).items():
            monkeypatch.setenv(name, value)
        yield hub


@contextmanager
def listening(command, port):
    def accepts():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(accepts)
            yield
        finally:
            process.kill()


@pytest.fixture
def socks_proxy():
    options = ["-i", "127.0.0.1", "-p", port := free_port(), "-b", PROXY_ADDRESS, "-u", "ann", "-P", PASSWORD]
    with listening([program("microsocks"), *options], port):
        yield f"socks5://ann:{PASSWORD}@127.0.0.1:{port}"


@pytest.fixture
def http_proxy(tmp_path):
    config, port = tmp_path / "tinyproxy.conf", free_port()
    config.write_text(f"Listen 127.0.0.1\nPort {port}\nBind {PROXY_ADDRESS}\nTimeout 10\nBasicAuth ann {PASSWORD}\n")
    with listening([program("tinyproxy"), "-d", "-c", config], port):
        yield f"http://ann:{PASSWORD}@127.0.0.1:{port}"


def download(hub):
    """As OpenAI's files are downloaded."""
    url = f"{hub.env['HF_ENDPOINT']}/ann/tiny/resolve/main/tokenizer.json"
    return fetch_url(url, hashlib.sha256(TOKENIZER.read_bytes()).hexdigest(), offline=False)


def refusal_of(hub):
    with pytest.raises(VocabularyUnavailable) as refusal:
        download(hub)
    assert PASSWORD not in refusal.value.message
    return refusal.value.message


@on_linux
@pytest.mark.parametrize(
    ("variable", "proxy"),
    [("ALL_PROXY", "socks_proxy"), pytest.param("HTTPS_PROXY", "http_proxy", marks=pytest.mark.slow)],
)
def test_every_kind_of_download_goes_through_the_proxy(hub, variable, proxy, request, monkeypatch):
    monkeypatch.setenv(variable, request.getfixturevalue(proxy))
    done = run("fetch", "hf:ann/tiny", "hf:ann/tiny/tiny.gguf")
    assert done.returncode == 0, done.stderr
    assert download(hub).read_bytes() == TOKENIZER.read_bytes()
    assert hub.clients == {PROXY_ADDRESS}


@pytest.mark.slow
def test_the_probe_and_ranges_trust_what_the_hubs_client_trusts(hub, authority, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    script = f"""
import ssl, huggingface_hub, tokenserve
Client, roots = type(huggingface_hub.get_session()), ssl.create_default_context(cafile={str(authority[0])!r})
huggingface_hub.set_client_factory(lambda: Client(verify=roots, follow_redirects=True))
tokenserve.load("hf:ann/tiny/tiny.gguf")
"""
    assert run("-c", script, command=[sys.executable]).returncode == 0


@pytest.mark.parametrize(
    ("variable", "value", "expected"),
    [
        ("ALL_PROXY", f"socks4://ann:{PASSWORD}@127.0.0.1:1080", "ALL_PROXY is not a proxy's URL"),
        ("http_proxy", f"http://ann:{PASSWORD}@127.0.0.1:port", "http_proxy is not a proxy's URL"),
        ("SSL_CERT_FILE", "missing.pem", "SSL_CERT_FILE is missing.pem"),
        ("SSL_CERT_FILE", __file__, "point it at a PEM file"),
        ("SSL_CERT_FILE", "", "set SSL_CERT_FILE"),
    ],
    ids=["scheme", "port", "missing roots", "not roots", "untrusted"],
)
def test_a_wrong_setting_is_named(hub, variable, value, expected, monkeypatch):
    monkeypatch.setenv(variable, value)
    assert expected in refusal_of(hub)


@pytest.mark.slow
def test_a_proxy_that_fails_is_named(hub, socks_proxy, http_proxy, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for proxy in (
            f"socks5://127.0.0.1:{closed.getsockname()[1]}",
            socks_proxy.replace("ann:", "bob:"),
            http_proxy.replace("ann:", "bob:"),
            socks_proxy.replace("socks5:", "http:"),
            http_proxy.replace("http:", "socks5:"),
        ):
            monkeypatch.setenv("ALL_PROXY", proxy)
            assert "through the proxy in ALL_PROXY" in refusal_of(hub)
            (line,) = run("fetch", "hf:ann/tiny").stderr.splitlines()
            assert "through the proxy in ALL_PROXY" in line
            assert PASSWORD not in line
    assert not hub.clients


@pytest.mark.slow
def test_a_proxy_that_says_nothing_is_given_up_on(hub, monkeypatch):
    monkeypatch.setattr("tokenserve.catalog.downloads.TIMEOUTS", (0.2,) * 4)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{silent.getsockname()[1]}")
        assert "through the proxy in ALL_PROXY (timed out)" in refusal_of(hub)


@pytest.mark.slow
def test_what_was_fetched_is_used_when_the_proxy_is_wrong(hub):
    assert run("fetch", "hf:ann/tiny").returncode == 0
    assert run("fetch", "hf:ann/tiny", env={"ALL_PROXY": "socks4://127.0.0.1:1080"}).returncode == 0

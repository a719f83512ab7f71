"""Reloads of real servers. A vocab.txt gives each word the number of its line, which is the id to expect."""

import os
import queue
import signal
import ssl
from contextlib import closing

import grpc
import httpx
import pytest
from tokenserve.serving.grpc.v1.tokenizer_pb2 import DecodeRequest

from tests.rpc_clients import call, serving_both
from tests.servers import certificate, free_port, serving, wait_for
from tests.wire import answer_to, connection, head, read_answer


def write_vocabulary(path, id_of_hello):
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *(f"word{n}" for n in range(5, id_of_hello)), "hello"]
    path.write_text("\n".join(tokens) + "\n")


def ids(server, model):
    """On a new connection, so that any worker may answer."""
    reply = answer_to(server, head(5, f"/v1/encode?model={model}") + b"hello").json()
    return reply.get("ids") or reply["error"]["code"]


def reloads(server):
    return server.log.count('"reloaded in'), server.log.count("the reload failed")


def reload(server, action=None):
    """Says whether it worked."""
    good, failed = reloads(server)
    action() if action else server.process.send_signal(signal.SIGHUP)
    wait_for(lambda: reloads(server) != (good, failed))
    return reloads(server) == (good + 1, failed)


class ConfigMap:
    """Kubernetes writes each version to a new folder, and then swaps the link ..data."""

    def __init__(self, folder, text):
        self.folder, self.path, self._version = folder, folder / "config.toml", 0
        folder.mkdir()
        self.path.symlink_to("..data/config.toml")
        self.write(text)

    def write(self, text):
        self._version += 1
        (version := self.folder / f"..{self._version}").mkdir()
        (version / "config.toml").write_text(text)
        (self.folder / "..new").symlink_to(version.name)
        (self.folder / "..new").rename(self.folder / "..data")


@pytest.mark.parametrize("workers", [1, 2])
def test_a_reload_adds_replaces_and_removes_and_a_bad_one_changes_nothing(tmp_path, workers):
    for name, id in (("a", 10), ("b", 20), ("c", 30)):
        write_vocabulary(tmp_path / f"{name}.txt", id)
    config = ConfigMap(tmp_path / "config", 'vocabulary = ["../a.txt", "../b.txt"]')
    with serving_both("--config", config.path, "--workers", workers, "--cache-policy=always") as server:
        assert [ids(server, name) for name in ("a", "b", "c")] == [[10], [20], "unknown_model"]
        in_flight = connection(
            server, head(5, "/v1/encode?model=a", "Expect: 100-continue", "Content-Type: text/plain")
        )
        assert in_flight.recv(4096).startswith(b"HTTP/1.1 100")

        write_vocabulary(tmp_path / "a.txt", 11)
        changed = """
            port = 1
            keep_alive = 7
            vocabulary = ["../a.txt", {source = "../c.txt", aliases = ["lora-*"]}]
            prices.c = {input = 1000000}
        """
        assert reload(server, lambda: config.write(changed))
        for _ in range(10):
            assert [ids(server, name) for name in ("a", "b", "lora-x")] == [[11], "unknown_model", [30]]
        assert call(server.channel, "Encode", model="c", text="hello").ids == [30]
        assert float(server.ok("/v1/compare", models=["c"], text="hello hello")["results"][0]["cost"]) == 2
        assert [server.metric("vocabulary_loaded", model=name) for name in "abc"] == [1, 0, 1]
        assert "added c; replaced a; removed b" in server.log
        wait_for(lambda: 'need a restart: keep_alive"' in server.log)  # The flag outranks the file's port.
        with closing(in_flight):
            in_flight.sendall(b"hello")
            assert read_answer(in_flight.makefile("rb")).json()["ids"] == [10]

        (tmp_path / "a.txt").write_text('{"model": {"vocab": {"hel')
        assert not reload(server)
        assert f"nothing has changed: {tmp_path}/a.txt: " in server.log
        assert (server.metric("reload_failed"), server.metric("reloads_total", result="failed")) == (1, 1)
        before = server.workers
        for pid in before:
            os.kill(pid, signal.SIGKILL)
        wait_for(lambda: len(server.workers - before) == len(before))
        assert [ids(server, name) for name in ("a", "c")] == [[11], [30]]


def test_keys_are_reloaded_but_never_turned_off(tmp_path):
    keys, config = tmp_path / "keys", tmp_path / "config.toml"
    keys.write_bytes("\ufeff# The team\r\nold\r\n".encode())
    config.write_text('vocabulary = ["a.txt"]\napi_keys_file = "keys"')
    write_vocabulary(tmp_path / "a.txt", 10)

    def status(key):
        headers = {"x-api-key": key}
        return httpx.post(f"{server.url}/v1/count", json={"text": "a"}, headers=headers, trust_env=False).status_code

    with serving("--config", config) as server:
        assert "API keys are on" in server.log
        assert [status(key) for key in ("old", "new", "# The team")] == [200, 401, 401]
        assert reload(server, lambda: keys.write_text("new\n"))
        assert [status(key) for key in ("old", "new")] == [401, 200]
        (tmp_path / "a.txt").unlink()
        assert not reload(server, lambda: keys.write_text("newer\n"))
        assert [status(key) for key in ("new", "newer")] == [401, 200]
        assert not reload(server, lambda: config.write_text('vocabulary = ["tiny-bpe"]'))
        assert [status(key) for key in ("new", "newer")] == [401, 200]


@pytest.mark.slow
def test_a_new_worker_has_the_certificate_of_the_start(tmp_path):
    cert, key = certificate(tmp_path)
    options = ("-v", "tiny-bpe", "--workers=2", "--tls-cert", cert, "--tls-key", key, "--grpc-port", free_port())
    with serving(*options, verify=ssl.create_default_context(cafile=cert), headers={"connection": "close"}) as server:
        cert.unlink()
        for pid in (before := server.workers):
            os.kill(pid, signal.SIGKILL)
        wait_for(lambda: len(server.workers - before) == 2)
        assert server.ok("/v1/count", text="")["count"] == 0


@pytest.mark.slow
def test_a_withdrawn_key_ends_an_open_stream(tmp_path):
    (keys := tmp_path / "keys").write_text("old")
    with serving_both("-v", "tiny-bpe", "--api-keys-file", keys) as server:
        sent = queue.SimpleQueue()
        method = server.channel.stream_stream("/tokenserve.v1.Tokenizer/DecodeStream")
        replies = method(iter(sent.get, None), metadata=[("x-api-key", "old")], timeout=30)
        sent.put(message := DecodeRequest(ids=[105]).SerializeToString())
        assert next(replies)
        assert reload(server, lambda: keys.write_text("new"))
        sent.put(message)
        with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
            next(replies)
        sent.put(None)

import json
import os
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import httpx
import pytest
from tokenizers import Tokenizer
from tokenserve.catalog import published
from tokenserve.serving.settings import Settings

from load.measures import megabytes
from tests.servers import COMMAND, certificate, free_port, repeating, run, serving, wait_for
from tests.texts import PROSE
from tests.wire import connection, head, post, read_answer, rest_of

pytestmark = pytest.mark.xdist_group("staying up")

TINY = ("-v", "tiny-bpe")
# A Unigram vocabulary takes seconds over this.
SLOW_REQUEST = {"text": PROSE * (4_000_000 // len(PROSE)), "sample": {"alpha": 0.1, "nbest": 64}}


@pytest.fixture(scope="module")
def little_room():
    with serving(*TINY, "--max-bytes-in-flight=10000000") as server:
        yield server


@pytest.fixture(scope="module")
def few_permits():
    options = ("--max-requests-in-flight=2", "--cache-policy=always", "--cache-bytes=0")
    with serving("-v", "tiny-unigram", *TINY, *options, command=COMMAND) as server:
        yield server


@pytest.fixture(scope="module")
def unlimited():
    """It has the largest limits, and listens on a Unix socket."""
    limits = [f"--{name}={1 << 40}".replace("_", "-") for name in Settings.model_fields if name.startswith("max_")]
    with tempfile.TemporaryDirectory() as folder:
        options = ("--uds", path := f"{folder}/http", "--grpc-port", free_port(), *limits)
        with serving(*TINY, *options, transport=httpx.HTTPTransport(uds=path)) as server:
            server.path = path
            yield server


def test_bytes_count_as_they_arrive_and_a_slow_sender_gives_way(little_room):
    server = little_room
    only_declared = [connection(server, head(30_000_000) + b"a") for _ in range(4)]
    assert server.ok("/v1/count", text="a" * 8_000_000)["count"] > 0
    stalled = connection(server, head(9_000_001) + b"a" * 9_000_000)
    wait_for(lambda: server.metric("bytes_in_flight") >= 9_000_000)
    assert server.ok("/v1/count", text="a" * 10_000)["count"] > 0
    wait_for(lambda: server.post("/v1/count", text="a" * 2_000_000).status_code == 200)
    assert stalled.recv(4096).startswith(b"HTTP/1.1 503")
    for opened in (stalled, *only_declared):
        opened.close()
    wait_for(lambda: server.metric("requests_in_flight") == server.metric("bytes_in_flight") == 0)


def test_a_reply_that_is_dropped_to_make_room_is_not_blamed_on_its_client(little_room):
    server = little_room
    with closing(connection(server, head(8_000_000, "/v1/encode") + b"a b " * 2_000_000)) as unread:
        assert unread.recv(12) == b"HTTP/1.1 200"
        wait_for(lambda: server.post("/v1/count", text="a " * 1_000_000).status_code == 200)
        [line] = wait_for(lambda: server.logged(route="/v1/encode"))
    assert (line["status"], line["error"]) == (503, "overloaded")


def test_overload_refuses_requests_that_would_wait_and_nothing_else(few_permits):
    server = few_permits
    holders = [connection(server, post("/v1/encode", SLOW_REQUEST)) for _ in "12"]
    wait_for(lambda: server.metric("requests_in_flight") == 2)
    refused = server.post("/v1/count", text="a" * 500_000)
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    assert refused.json()["error"]["code"] == "overloaded"
    assert (server.post("/v1/count", text="a").status_code, server.client.get("/health").status_code) == (200, 200)
    for opened in holders:
        opened.close()
    wait_for(lambda: server.metric("requests_in_flight") == server.metric("bytes_in_flight") == 0)
    assert server.post("/v1/count", text="a" * 500_000).status_code == 200
    assert server.metric("refusals_total") == 1


def test_work_stops_when_its_caller_leaves(few_permits):
    server, left = few_permits, {"route": "/v1/encode", "status": "499"}
    requests, tokens = server.metric("requests_total", **left), server.metric("tokens_total")
    with closing(connection(server, post("/v1/encode", SLOW_REQUEST))):
        wait_for(lambda: server.metric("requests_in_flight") == 1)
    wait_for(lambda: server.metric("requests_in_flight") == server.metric("bytes_in_flight") == 0)
    assert server.metric("requests_total", **left) == requests + 1
    assert server.metric("tokens_total") == tokens


def test_slow_clients_are_let_go_but_idle_ones_are_kept():
    with serving(*TINY, "--header-timeout=0.3", "--body-timeout=0.6") as server:
        idle = connection(server, head(1) + b"a")
        assert b" 200 " in idle.recv(4096)
        silent, half_head, half_body = (connection(server, sent) for sent in (b"", head(9)[:30], head(9) + b"abc"))
        assert rest_of(silent) == rest_of(half_head) == b""
        assert b'"code":"slow_body"' in (reply := rest_of(half_body))
        assert reply.startswith(b"HTTP/1.1 408")
        idle.sendall(head(1) + b"a" + head(9)[:20])
        wait_for(lambda: server.metric("requests_total", route="/v1/count", status="200") == 2)
        idle.sendall(b"1")
        assert b" 200 " in rest_of(idle)
        unread = connection(server, head(12_000_000).replace(b"count", b"encode") + b"a b " * 3_000_000)
        wait_for(lambda: server.metric("errors_total", route="/v1/encode", code="slow_body"))
        assert server.metric("bytes_in_flight") == 0
        unread.close()


def test_keys_tls_and_logs(tmp_path):
    cert, key = certificate(tmp_path)
    options = (*TINY, "--tls-cert", cert, "--tls-key", key, "--access-log")
    with serving(
        *options, env={"TOKENSERVE_API_KEYS": "one, two"}, verify=ssl.create_default_context(cafile=cert)
    ) as server:

        def status(**headers):
            return server.client.post("/v1/count", json={"text": "my-secret"}, headers=headers).status_code

        assert [
            status(authorization="Bearer one"),
            status(**{"x-api-key": "two"}),
            status(**{"x-goog-api-key": "one"}),
        ] == [200] * 3
        assert [status(), status(authorization="Bearer three"), status(authorization="one")] == [401] * 3
        assert [server.client.get(path).status_code for path in ("/livez", "/v1/models", "/metrics")] == [200, 401, 401]
        given = server.client.get("/livez", headers={"x-request-id": 'a"b'}).headers["x-request-id"]
        status(**{"x-api-key": "two", "x-request-id": "mine-1"})
        wait_for(lambda: "mine-1" in server.log)
        lines = {line.get("request_id"): line for line in map(json.loads, server.log.splitlines())}
        assert (lines["mine-1"]["route"], lines["mine-1"]["status"], lines[given]["route"]) == (
            "/v1/count",
            200,
            "/livez",
        )
        assert '"' not in given
        assert "my-secret" not in server.log
    assert "cannot be used" in run("serve", "--port=0", *TINY, "--tls-cert", key).stderr


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_loses_no_accepted_request(workers):
    with serving(*TINY, "--workers", workers, "--drain-seconds=1") as server:

        def ask(client):
            # A connection that is refused, or is reset in the kernel's queue as the listener closes, was not accepted.
            try:
                return client.post(f"{server.url}/v1/encode", json={"text": PROSE * 100}).status_code
            except httpx.TransportError:
                return None if closed() else "lost"

        def closed():
            with suppress(ConnectionError):
                return connection(server).close()
            return True

        with repeating(ask, 3) as statuses:
            wait_for(lambda: len(statuses) > 50)
            unfinished = connection(server, head(2) + b"a")
            server.process.terminate()
            wait_for(lambda: httpx.get(f"{server.url}/health", trust_env=False).status_code == 503)
            wait_for(closed)
            unfinished.sendall(b"b")
            assert rest_of(unfinished).startswith(b"HTTP/1.1 200")
            assert server.process.wait(30) == 0
        assert set(statuses) == {200}


def test_a_killed_worker_is_replaced_and_counters_add_up():
    with serving(*TINY, "--workers=2", "--access-log") as server:
        sent = 0

        def both_have_answered(workers):
            nonlocal sent
            for _ in range(10):
                with closing(connection(server, head(1) + b"a")) as opened:
                    sent += b" 200 " in opened.recv(4096)
            return all(f'"pid":{pid},"request_id"' in server.log for pid in workers)

        def all_are_counted():
            """A worker publishes its counts a moment after it has answered."""
            return server.metric("requests_total", route="/v1/count", status="200") == sent

        wait_for(lambda: both_have_answered(server.workers))
        wait_for(all_are_counted)
        before, held = server.workers, [connection(server, head(9001) + b"a" * 9000) for _ in range(20)]
        wait_for(lambda: server.metric("bytes_in_flight") >= 20 * 9000)
        for pid in before:
            os.kill(pid, signal.SIGKILL)
        wait_for(lambda: len(server.workers - before) == 2)
        wait_for(lambda: both_have_answered(server.workers))
        wait_for(all_are_counted)
        assert server.metric("bytes_in_flight") == 0
        for opened in held:
            opened.close()


@pytest.mark.slow
def test_schemathesis_finds_no_failure(tmp_path, full):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    with serving("-v", "tiny-unigram", "-v", "tiny-bpe") as server:
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{server.url}/openapi.json",
            "--checks",
            checks,
        ]
        command += ["--max-examples", "300" if full else "15", "--seed", "1", "--phases", "coverage,fuzzing"]
        done = subprocess.run(
            command, capture_output=True, text=True, cwd=tmp_path, env=os.environ | {"NO_PROXY": "127.0.0.1"}
        )
        assert done.returncode == 0, done.stdout[-6000:]
        assert server.metric("requests_total", route="/v1/encode", status="200") > 0


def test_the_unsent_end_of_a_reply_counts_until_it_has_been_read(unlimited):
    [id] = Tokenizer.from_file(str(published.bundled()["tiny-bpe"])).encode(" a", add_special_tokens=False).ids
    with socket.socket(socket.AF_UNIX) as opened:
        # A Unix socket takes its buffer's size at once. Each " a" is its id and a comma in the reply.
        words = (opened.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF) + 40_000) // len(f"{id},")
        opened.connect(unlimited.path)
        opened.sendall(post("/v1/encode", {"text": " a" * words}))
        wait_for(lambda: unlimited.metric("tokens_total", route="/v1/encode") == words)
        assert unlimited.metric("bytes_in_flight") > 0
        assert read_answer(opened.makefile("rb")).json()["ids"] == [id] * words
        wait_for(lambda: unlimited.metric("bytes_in_flight") == 0, 5)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows a process's memory")
def test_an_idle_connection_keeps_nothing_of_its_last_request(few_permits):
    server, request = few_permits, head(3_000_000, "/v1/count?model=tiny-bpe") + b" a" * 1_500_000
    with ExitStack() as stack:
        sizes = []
        for _ in range(60):
            opened = stack.enter_context(connection(server, request))
            assert read_answer(opened.makefile("rb")).status == 200
            sizes.append(megabytes(server.process.pid))
        # Fifty of these texts are 150 MB.
        assert sizes[-1] < sizes[9] + 75


def test_the_largest_limits_serve(unlimited):
    assert unlimited.post("/v1/count", text="a").json()["count"] == 1

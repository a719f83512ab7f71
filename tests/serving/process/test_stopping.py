"""Signals, from the first moment of a server's start to its exit."""

import json
import os
import queue
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from tokenserve.serving.grpc.v1.tokenizer_pb2 import DecodeRequest

from tests.rpc_clients import OWN_CONNECTION, serving_both
from tests.servers import COMMAND, certificate, environment, serving, wait_for
from tests.wire import connection, head, read_answer, rest_of

TINY = ("-v", "tiny-bpe")
# With these, a server that waits for an idle client never exits.
ENDLESS = ("--shutdown-timeout=3600", "--body-timeout=3600", "--header-timeout=3600")
# It sends its own process a signal when a module is first imported, which is a known moment of the start.
SIGNALLING = """
import os, runpy, sys
moments = {%s}
def hook(event, arguments):
    if event == "import" and arguments[0] in moments:
        os.kill(os.getpid(), moments.pop(arguments[0]))
sys.addaudithook(hook)
runpy.run_module("tokenserve", run_name="__main__")
"""
# Before the command line is read, before the config is read, after that, and once the port is open.
MOMENTS = ["click", "pydantic.main", "uvicorn", "uvloop.loop"]


def signalled_at(modules, number):
    return [sys.executable, "-c", SIGNALLING % ", ".join(f"{module!r}: {int(number)}" for module in modules)]


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_sighup_during_the_start_does_not_end_it(workers):
    with serving(*TINY, "--workers", workers, command=signalled_at(MOMENTS, signal.SIGHUP)) as server:
        assert server.ok("/v1/count", text="a")["count"] == 1


@contextmanager
def started(command, *options):
    """Checks that the server, once it has stopped, has left no socket file and no traceback."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        arguments = [*command, "serve", "--uds", f"{folder}/http", *map(str, options)]
        process = subprocess.Popen(arguments, stderr=log, env=environment(), start_new_session=True)
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        log.seek(0)
        assert (b"Traceback" in log.read(), list(Path(folder).iterdir())) == (False, [])


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 0), (signal.SIGINT, 130)])
@pytest.mark.parametrize(
    ("module", "workers"),
    [
        (MOMENTS[0], 1),
        *(pytest.param(module, workers, marks=pytest.mark.slow) for module in MOMENTS[1:] for workers in (1, 2)),
    ],
)
def test_a_stop_during_the_start_is_a_clean_exit(module, workers, number, status):
    with started(signalled_at([module], number), *TINY, "--workers", workers) as process:
        assert process.wait(60) == status


@pytest.mark.slow
def test_a_stop_ends_a_start_that_waits_for_a_file(tmp_path):
    os.mkfifo(pipe := tmp_path / "config.toml")
    with started(COMMAND, "--config", pipe) as process, pipe.open("w"):
        process.terminate()
        assert process.wait(60) == 0


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_idle_clients_do_not_hold_up_the_exit_and_a_slow_reader_gets_its_whole_reply(workers, tmp_path):
    cert, key = certificate(tmp_path)
    trusting = ssl.create_default_context(cafile=cert)
    options = (*TINY, *ENDLESS, "--drain-seconds=0", "--workers", workers, "--tls-cert", cert, "--tls-key", key)
    with serving_both(*options, verify=trusting) as server, ExitStack() as stack:

        def over_tls(sent):
            opened = stack.enter_context(trusting.wrap_socket(connection(server), server_hostname="127.0.0.1"))
            opened.sendall(sent)
            return stack.enter_context(opened.makefile("rb"))

        # None of these reads again, so none answers the server's goodbye.
        stack.enter_context(connection(server))
        assert read_answer(over_tls(head(1) + b"a")).status == 200
        assert read_answer(over_tls(head(1, "/v1/count", "Content-Type: text/plain", "Connection: close") + b"a"))
        assert read_answer(over_tls(b"nonsense\r\n\r\n")).status == 400
        reading_late = over_tls(head(3_000_000, "/v1/encode") + b"a b " * 750_000)
        assert reading_late.peek(1)

        credentials = grpc.ssl_channel_credentials(cert.read_bytes())
        channel = stack.enter_context(grpc.secure_channel(server.target, credentials, OWN_CONNECTION))
        watching = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest())
        assert next(watching)
        stack.callback((sent := queue.SimpleQueue()).put, None)
        sent.put(DecodeRequest(ids=[105]).SerializeToString())
        idle_stream = channel.stream_stream("/tokenserve.v1.Tokenizer/DecodeStream")(iter(sent.get, None), timeout=20)
        assert next(idle_stream)

        server.process.terminate()
        with pytest.raises(grpc.RpcError, match=r"UNAVAILABLE[\s\S]*the server is stopping"):
            next(idle_stream)
        reply = read_answer(reading_late).json()
        assert len(reply["ids"]) == reply["count"] > 750_000
        assert server.process.wait(20) == 0


@pytest.mark.slow
def test_a_client_that_was_refused_and_stays_does_not_hold_up_the_exit():
    with serving(*TINY, *ENDLESS, "--drain-seconds=0") as server, connection(server, b"nonsense\r\n\r\n") as refused:
        assert refused.recv(4096).startswith(b"HTTP/1.1 400")
        server.process.terminate()
        assert server.process.wait(20) == 0


@pytest.mark.slow
def test_a_request_that_outlasts_the_shutdown_is_told_so_and_logged():
    with serving(*TINY, "--drain-seconds=0", "--shutdown-timeout=1", command=COMMAND) as server:
        unfinished = connection(server, head(2, "/v1/count", "Content-Type: text/plain", "Expect: 100-continue"))
        assert unfinished.recv(4096).startswith(b"HTTP/1.1 100")
        server.process.terminate()
        assert rest_of(unfinished).startswith(b"HTTP/1.1 503")
        assert server.process.wait(20) == 0
        assert [json.loads(line).get("error") for line in server.log.splitlines()[1:]] == ["draining"]


@pytest.mark.slow
def test_a_tls_handshake_has_the_time_that_headers_have(tmp_path):
    cert, key = certificate(tmp_path)
    options = (*TINY, "--header-timeout=1", "--tls-cert", cert, "--tls-key", key)
    with serving(*options, verify=ssl.create_default_context(cafile=cert)) as server:
        silent = socket.create_connection(("127.0.0.1", server.port), timeout=30)
        assert rest_of(silent) == b""


@pytest.mark.slow
def test_closing_tls_loses_none_of_a_reply_that_is_still_buffered(tmp_path_factory):
    cert, key = certificate(folder := tmp_path_factory.mktemp("tls"))
    trusting, path = ssl.create_default_context(cafile=cert), str(folder / "http")
    trusting.check_hostname = False
    options = (*TINY, "--uds", path, "--tls-cert", cert, "--tls-key", key, "--drain-seconds=0")
    with started(COMMAND, *options) as process, ExitStack() as stack:
        wait_for(lambda: Path(path).exists())
        files = []
        # A Unix socket's buffer has a fixed size, so these replies end in each of the buffers above it.
        for number, words in enumerate(range(20_000, 200_000, 10_000)):
            plain = stack.enter_context(socket.socket(socket.AF_UNIX))
            wait_for(lambda: plain.connect_ex(path) == 0)  # noqa: B023
            opened = stack.enter_context(trusting.wrap_socket(plain))
            headers = ["Content-Type: text/plain", *["Connection: close"] * (number % 2)]
            opened.sendall(head(2 * words, "/v1/encode", *headers) + b" a" * words)
            files.append((words, stack.enter_context(opened.makefile("rb"))))
            assert files[-1][1].peek(1)
        process.terminate()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(3)
        assert [len(read_answer(file).json()["ids"]) for _, file in files] == [words for words, _ in files]
        assert process.wait(20) == 0

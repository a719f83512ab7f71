"""Real processes for the tests to talk to."""

import asyncio
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import httpx
import pytest
import redis

from tests.forks import Fork, can_fork

COMMAND = [sys.executable, "-m", "tokenserve"]

_given_ports = set()


def environment(extra=None):
    kept = ("TOKENSERVE_CACHE_DIR", "TOKENSERVE_TABLE_CACHE_BYTES")
    return {k: v for k, v in os.environ.items() if not k.startswith("TOKENSERVE_") or k in kept} | (extra or {})


def run(*arguments, input=b"", env=None, cwd=None, command=None):
    arguments, env = list(map(str, arguments)), environment(env)
    if not command and can_fork(env):
        done = _run_in_a_fork(arguments, input, env, cwd)
    else:
        arguments = [*(command or COMMAND), *arguments]
        done = subprocess.run(arguments, input=input, capture_output=True, env=env, cwd=cwd, timeout=120)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr
    return done


def _run_in_a_fork(arguments, input, env, cwd):
    def feed():
        with suppress(BrokenPipeError), os.fdopen(writing, "wb") as pipe:
            pipe.write(input)

    reading, writing = os.pipe()
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        process = Fork(arguments, [reading, stdout.fileno(), stderr.fileno()], env, cwd)
        os.close(reading)
        threading.Thread(target=feed, daemon=True).start()
        try:
            status = process.wait(120)
        finally:
            process.kill()
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(arguments, status, stdout.read(), stderr.read())


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


async def until(condition, seconds=15):
    """As `wait_for`, on an event loop."""
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.01)


@dataclass
class Server:
    process: subprocess.Popen | Fork
    log_path: Path
    url: str = ""
    client: httpx.Client = None

    @property
    def log(self):
        return self.log_path.read_text()

    @property
    def port(self):
        return int(self.url.rsplit(":", 1)[1])

    @property
    def workers(self):
        """The pids of a supervisor's workers. The process that reads vocabularies for a reload is not one."""
        listed = subprocess.run(["pgrep", "-P", str(self.process.pid), "-f", " serve "], capture_output=True, text=True)
        return set(map(int, listed.stdout.split()))

    def logged(self, **fields):
        """The lines of the log that have these fields."""
        return [line for line in map(json.loads, self.log.splitlines()) if fields.items() <= line.items()]

    def post(self, path, **fields):
        return self.client.post(path, json=fields)

    def ok(self, path, **fields):
        reply = self.post(path, **fields)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def metric(self, name, **labels):
        from prometheus_client.parser import text_string_to_metric_families

        families = text_string_to_metric_families(self.client.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples if sample.name == f"tokenserve_{name}"]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


@cache
def _usual_roots():
    """Each client would otherwise read them again."""
    return httpx.create_ssl_context(trust_env=False)


@contextmanager
def serving(*arguments, env=None, command=None, **client_options):
    arguments, env = ["serve", "--port", "0", *map(str, arguments)], environment(env)
    # `Server.workers` knows a worker by its command line, and a fork has none of its own.
    has_workers = any(argument.startswith("--workers") for argument in arguments)
    with tempfile.NamedTemporaryFile() as log:
        if not command and not has_workers and can_fork(env):
            process = Fork(arguments, [0, 1, log.fileno()], env)
        else:
            # In a session of its own, Linux would give it no priority over the processes that `load.faults` lowers.
            process = subprocess.Popen([*(command or COMMAND), *arguments], stderr=log, env=env, process_group=0)
        server = Server(process, Path(log.name))

        def address():
            assert process.poll() is None, server.log
            return re.search(r" at (https?://[\d.:]+|unix:)", server.log)

        try:
            server.url = wait_for(address)[1].replace("unix:", "http://localhost")
            client_options.setdefault("verify", _usual_roots())
            with httpx.Client(base_url=server.url, timeout=60, trust_env=False, **client_options) as server.client:
                assert server.client.get("/health").status_code == 200
                yield server
            assert not re.search("Traceback|Warning:", server.log), server.log
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def default_server():
    """A server with no options. It loads OpenAI's vocabularies, which the tests do not download."""
    if not os.environ.get("TOKENSERVE_TEST_DATA"):
        pytest.skip("TOKENSERVE_TEST_DATA is not set")
    return serving()


def program(name):
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def free_port():
    """Never the same one twice, since its taker may not have bound it yet."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            if (port := probe.getsockname()[1]) not in _given_ports:
                _given_ports.add(port)
                return port


def certificate(folder):
    """A self-signed certificate for 127.0.0.1, and its key."""
    cert, key = folder / "cert.pem", folder / "key.pem"
    request = [
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-subj",
        "/CN=test",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
    ]
    subprocess.run([program("openssl"), *request, "-out", cert, "-keyout", key], check=True, capture_output=True)
    return cert, key


class RedisServer:
    def __init__(self, *options, password=None, config=None):
        self.port, self._folder = free_port(), tempfile.TemporaryDirectory()
        self.url, self.client = (
            f"redis://127.0.0.1:{self.port}",
            redis.from_url(f"redis://127.0.0.1:{self.port}", password=password, protocol=2),
        )
        self._command = [program("redis-server"), *([config] if config else [])]
        self._command += ["--port", self.port, "--bind", "127.0.0.1", "--save", "", *options]

    def start(self):
        self.process = subprocess.Popen(list(map(str, self._command)), cwd=self._folder.name, stdout=subprocess.DEVNULL)

        def answers():
            with suppress(redis.ConnectionError):
                return self.client.ping()

        wait_for(answers)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.kill()
        self._folder.cleanup()


def join_in_a_cluster(servers, first_port, first_bus_port):
    for index, server in enumerate(servers):
        slots = index * 16384 // len(servers), (index + 1) * 16384 // len(servers) - 1
        server.client.execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
        server.client.execute_command("CLUSTER", "MEET", "127.0.0.1", first_port, first_bus_port)
    wait_for(lambda: all(b"state:ok" in each.client.execute_command("CLUSTER", "INFO") for each in servers))


@contextmanager
def redis_cluster():
    buses = [free_port() for _ in range(3)]
    with ExitStack() as stack:
        nodes = [stack.enter_context(RedisServer("--cluster-enabled", "yes", "--cluster-port", bus)) for bus in buses]
        join_in_a_cluster(nodes, nodes[0].port, buses[0])
        yield nodes


@contextmanager
def repeating(action, threads=2):
    """Runs the action over and over in the background. Gives the list of its results, which grows meanwhile."""
    results, stop = [], threading.Event()

    def work():
        with httpx.Client(timeout=60, trust_env=False, verify=_usual_roots()) as client:
            while not stop.is_set() and (result := action(client)) is not None:
                results.append(result)

    with ThreadPoolExecutor(threads) as pool:
        running = [pool.submit(work) for _ in range(threads)]
        try:
            yield results
        finally:
            stop.set()
        for future in running:
            future.result()

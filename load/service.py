"""Requests a second from wrk, for tokenserve at its defaults and for other servers, each held to one core.

Every run starts the servers afresh, and checks that they make about as many tokens. Then they take turns of a tenth of
a second, with the others suspended, so that all meet the same noise. No body is sent twice.
A peer is a command line with {model} and {port} in it:

    python -m load.service TEXT MODEL --peer "vllm-rs=vllm-rs render {model} --port {port} --served-model-name m"
"""

import argparse
import json
import os
import random
import re
import shlex
import signal
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from math import isclose
from pathlib import Path

import httpx

from load.chats import Json, Prose, agent_chat, short_chat, silent_agent_chat
from load.measures import cpu_seconds, text_of, with_spread
from load.peers import HERE, RELEASE_PYTHON
from tests.servers import COMMAND, environment, free_port, wait_for

PROMPTS, CHATS = "/v1/completions/render", "/v1/chat/completions/render"
MARK = "@@@@@@@"  # bodies.lua puts the request's number here.
BYTES_OF_BODIES = 8 << 20
CONNECTIONS = 8
TURN_SECONDS = 0.1
OURS = "tokenserve"
# Some servers read tokenizer.json as it is, and others as transformers rebuilds it, which changes a few ids.
SAME_WORK = 0.05


@dataclass(frozen=True)
class Row:
    label: str
    route: str
    body: Callable[[Prose], Json]


ROWS = {
    "200": Row("A 200-byte prompt", PROMPTS, lambda prose: {"prompt": prose(200)}),
    "4k": Row("A 4 KB prompt", PROMPTS, lambda prose: {"prompt": prose(4 << 10)}),
    "128k": Row("A 128 KB prompt", PROMPTS, lambda prose: {"prompt": prose(128 << 10)}),
    "chat": Row("A chat of four messages", CHATS, short_chat),
    "agent": Row("An agent's chat", CHATS, agent_chat),
    "silent": Row("An agent's chat with no text beside its calls", CHATS, silent_agent_chat),
    "count": Row("A 200-byte `/v1/count`", "/v1/count", lambda prose: {"text": prose(200)}),
    "encode": Row("A 200-byte `/v1/encode`", "/v1/encode", lambda prose: {"text": prose(200)}),
    "tokenize": Row("A 200-byte `/tokenize`", "/tokenize", lambda prose: {"prompt": prose(200)}),
    "batch": Row("A batch of 100 such counts", "/v1/count/batch", lambda prose: {"texts": [*map(prose, [200] * 100)]}),
}
ON_REQUEST = ("silent", "encode", "tokenize")


@dataclass(frozen=True)
class Server:
    url: str
    process_group: int


def prose_from(text: str) -> Prose:
    data, seeded = text.encode(), random.Random(0)

    def prose(size: int) -> str:
        start = seeded.randrange(len(data) - size)
        return MARK + data[start : start + size - len(MARK)].decode(errors="ignore")

    return prose


def write_bodies(row: Row, prose: Prose, path: Path) -> None:
    with path.open("wb") as file:
        while file.tell() < BYTES_OF_BODIES:
            file.write(json.dumps({"model": "m", **row.body(prose)}, ensure_ascii=False).encode() + b"\n")


@contextmanager
def started(command: list[str], model: Path, core: int | None = None) -> Iterator[Server]:
    url = f"http://127.0.0.1:{(port := free_port())}"
    filled = [part.replace("{model}", str(model)).replace("{port}", str(port)) for part in command]
    with tempfile.TemporaryFile() as log:
        pinned = filled if core is None else ["taskset", "--cpu-list", str(core), *filled]
        process = subprocess.Popen(pinned, env=environment(), stdout=log, stderr=log, start_new_session=True)

        def answers() -> object:
            if process.poll() is not None:
                log.seek(0)
                raise RuntimeError(f"{shlex.join(filled)} ended:\n{log.read().decode()}")
            with suppress(httpx.TransportError):
                return httpx.get(f"{url}/health", trust_env=False)
            return None

        try:
            wait_for(answers, 300)
            wait_for(lambda: is_idle(process.pid), 300)
            yield Server(url, process.pid)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def is_idle(pid: int) -> bool:
    """A server may go on starting, on another thread, after its first answer."""
    before = cpu_seconds(pid)
    time.sleep(0.5)
    return cpu_seconds(pid) - before < 0.015


def tokens_from(url: str, body: Json) -> int | None:
    """How many tokens a server makes, or None if it lacks the route."""
    reply = httpx.post(url, json={"model": "m", **body}, trust_env=False, timeout=60)
    if reply.status_code == 404:
        return None
    fields = reply.raise_for_status().json()
    fields = fields[0] if isinstance(fields, list) else fields
    return len(fields["token_ids"]) if "token_ids" in fields else int(fields.get("total") or fields["count"])


def requests_a_second(
    servers: dict[str, Server], route: str, bodies: Path, seconds: float, core: int
) -> dict[str, float]:
    wrk = ["taskset", "--cpu-list", str(core), "wrk", "-t1", f"-c{CONNECTIONS}", "-d1h", "--timeout=30s"]
    clients, taken, speeds = {}, defaultdict[str, float](float), {}
    for name, server in servers.items():
        os.killpg(server.process_group, signal.SIGSTOP)
        command = [*wrk, "-s", HERE / "bodies.lua", server.url + route, "--", bodies]
        clients[name] = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        assert clients[name].stdout.readline() == "ready\n"  # type: ignore[union-attr]
    for _ in range(round(seconds / TURN_SECONDS)):
        for name in random.sample(list(servers), len(servers)):
            os.killpg(servers[name].process_group, signal.SIGCONT)
            start = time.perf_counter()
            time.sleep(TURN_SECONDS)
            os.killpg(servers[name].process_group, signal.SIGSTOP)
            taken[name] += time.perf_counter() - start
    for name, client in clients.items():
        client.send_signal(signal.SIGINT)
        report = client.communicate()[0]
        assert "Non-2xx" not in report, report
        assert "Socket errors" not in report, report
        speeds[name] = int(re.findall(r"(\d+) requests in", report)[0]) / taken[name]
    for server in servers.values():
        os.killpg(server.process_group, signal.SIGCONT)
    return speeds


def serving_alike(servers: dict[str, Server], route: str, body: Json) -> dict[str, Server]:
    """Those that have the route. It is an error if one makes far more or fewer tokens than ours."""
    tokens = {name: tokens_from(server.url + route, body) for name, server in servers.items()}
    assert all(isclose(count, tokens[OURS] or 0, rel_tol=SAME_WORK) for count in tokens.values() if count), tokens
    return {name: server for name, server in servers.items() if tokens[name]}


def own_commands(with_release: bool) -> dict[str, list[str]]:
    serve = ["serve", "--vocabulary=m={model}", "--port={port}"]
    release = {"the release": [str(RELEASE_PYTHON), "-P", "-m", "tokenserve", *serve]}
    return {OURS: [*COMMAND, *serve]} | (release if with_release else {})


def commands_for(arguments: argparse.Namespace) -> dict[str, list[str]]:
    commands = own_commands(arguments.release)
    for name, _, command in (peer.partition("=") for peer in arguments.peer):
        commands[name] = shlex.split(command)
    if arguments.without_cache:
        commands["no cache"] = [*commands[OURS], "--cache-policy=off"]
    return commands


def print_table(speeds: dict[Row, dict[str, list[float]]], others: list[str]) -> None:
    print("| Request | A second |", " | ".join(f"Against {name}" for name in others), "|")
    print("|---" * (len(others) + 2) + "|")
    for row, by_server in speeds.items():
        cells = [row.label, f"{statistics.median(by_server[OURS]):,.0f}"]
        for theirs in (by_server.get(name) for name in others):
            ratios = theirs and with_spread(a / b for a, b in zip(by_server[OURS], theirs, strict=True))
            cells.append(f"{ratios}, at {statistics.median(theirs):,.0f}" if theirs else "")
        print("|", " | ".join(cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("text", type=Path, help="a file or folder with some megabytes of text")
    parser.add_argument("model", type=Path, help="a model's folder")
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=COMMAND", help="it serves the model as m")
    parser.add_argument("--release", action="store_true", help="also run the release that `make release-guard` built")
    parser.add_argument("--without-cache", action="store_true", help="also run tokenserve with its cache off")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=[name for name in ROWS if name not in ON_REQUEST])
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=2, help="of each server on each row in each run")
    arguments = parser.parse_args()
    server_core, wrk_core, *_ = sorted(os.sched_getaffinity(0))
    commands, prose = commands_for(arguments), prose_from(text_of(arguments.text))
    speeds: dict[Row, dict[str, list[float]]] = {ROWS[name]: defaultdict(list) for name in arguments.rows}
    with tempfile.TemporaryDirectory() as scratch:
        files = {ROWS[name]: Path(scratch, name) for name in arguments.rows}
        for row, path in files.items():
            write_bodies(row, prose, path)
        for _ in range(arguments.runs):
            with ExitStack() as stack:
                servers = {
                    name: stack.enter_context(started(command, arguments.model, server_core))
                    for name, command in commands.items()
                }
                for row, path in files.items():
                    alike = serving_alike(servers, row.route, row.body(prose))
                    for name, speed in requests_a_second(alike, row.route, path, arguments.seconds, wrk_core).items():
                        speeds[row][name].append(speed)
    print_table(speeds, [name for name in commands if name != OURS])


if __name__ == "__main__":
    main()

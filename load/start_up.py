"""Times commands, programs and servers from their start to their first answer, in turns with the release.

The vocabularies must have been downloaded. "first run" is this tree with an empty table cache. A clone checks its
compiled modules at each import, which an installed package does not, so give --python to time one of those.
"""

import argparse
import json
import os
import resource
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from load.measures import cpu_seconds, megabytes, with_spread
from tests.servers import free_port

RELEASE = "build/release/venv/bin/python"
PATIENCE_SECONDS = 60
TIKTOKEN = "import sys, tiktoken; print(len(tiktoken.encoding_for_model('gpt-4o').encode(sys.stdin.read())))"
LIBRARY = "import sys, tokenserve; print(tokenserve.load(sys.argv[1]).count(sys.stdin.read()))"
CHAT = json.dumps({"model": "gpt-4o", "messages": [{"role": "user", "content": "hello"}]}).encode()

Variables = dict[str, str]


class Start(NamedTuple):
    """What it took to get the first answer."""

    seconds: float
    cpu_seconds: float
    megabytes: float = 0  # Only of a server.


Case = Callable[[str, Variables], Start]  # It is given a Python and its variables.


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def program(arguments: list[str], given: bytes, python: str, variables: Variables) -> Start:
    started, cpu_before = time.perf_counter(), cpu_of_children()
    done = subprocess.run([python, "-P", *arguments], input=given, capture_output=True, env=variables)
    if done.returncode:
        sys.exit(f"{python} {' '.join(arguments)} failed: {done.stderr.decode()}")
    return Start(time.perf_counter() - started, cpu_of_children() - cpu_before)


def command(*arguments: str, given: bytes = b"hello\n") -> Case:
    return partial(program, ["-m", "tokenserve", *arguments], given)


def server(source: str, path: str, body: bytes, python: str, variables: Variables) -> Start:
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    port, started = free_port(), time.perf_counter()
    arguments = [python, "-P", "-m", "tokenserve", "serve", "-v", source, "--port", str(port)]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=variables) as process:
        try:
            while process.poll() is None and time.perf_counter() - started < PATIENCE_SECONDS:
                with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)) as connection:
                    connection.sendall(f"{head}\r\n\r\n".encode() + body)
                    if not (reply := connection.recv(4096)).startswith(b"HTTP/1.1 200"):
                        sys.exit(f"{' '.join(arguments)} answered {reply!r}")
                    return Start(time.perf_counter() - started, cpu_seconds(process.pid), megabytes(process.pid))
                time.sleep(0.005)
            sys.exit(f"{' '.join(arguments)} did not start")
        finally:
            process.kill()


def cases_for(sources: list[str]) -> dict[str, Case]:
    return {
        "count": command("count", "-v", "gpt-4o"),
        "count --cost": command("count", "-m", "gpt-4o", "--cost"),
        "encode": command("encode", "-v", "gpt-4o"),
        "decode": command("decode", "-v", "gpt-4o", given=b"24912"),
        "estimate": command("estimate", given=CHAT),
        "--help": command("--help"),
        "load": partial(program, ["-c", LIBRARY, "gpt-4o"], b"hello\n"),
        "serve": partial(server, "gpt-4o", "/v1/count", b'{"text": "hello"}'),
        "serve, estimate": partial(server, "gpt-4o", "/v1/estimate", CHAT),
        **{f"count {Path(source).name}": command("count", "-v", source) for source in sources},
    }


def measure(name: str, case: Case, python: str, runs: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        variables = own_cache(Path(folder))

        def first_run() -> Start:
            shutil.rmtree(Path(folder, "tables"), ignore_errors=True)
            return case(python, variables)

        turns = {"first run": first_run, "ours": partial(case, python, variables)}
        if Path(RELEASE).exists():
            turns["release"] = partial(case, RELEASE, variables)
        if name in ("count", "load"):
            turns["tiktoken"] = partial(program, ["-c", TIKTOKEN], b"hello\n", sys.executable, variables)
        # The first round is left out. It writes the bytecode, and brings the files into memory.
        rounds = [{who: turn() for who, turn in turns.items()} for _ in range(runs + 1)][1:]
    print(name)
    for who in turns:
        seconds, cpu, memory = zip(*(each[who] for each in rounds), strict=True)
        line = f"  {who:<10}{with_spread(seconds)} s, {statistics.median(cpu):.2f} s of CPU"
        line += f", {statistics.median(memory):.0f} MB" if any(memory) else ""
        for peer in list(turns)[2:] if who in ("ours", "first run") else ():
            of_time = statistics.median(each[who].seconds / each[peer].seconds for each in rounds)
            of_cpu = statistics.median(each[who].cpu_seconds / each[peer].cpu_seconds for each in rounds)
            line += f"; against {peer}, {of_time:.2f} of the time and {of_cpu:.2f} of the CPU"
        print(line, flush=True)


def own_cache(folder: Path) -> Variables:
    """Variables for a cache folder that has the user's downloads, and none of the user's tables."""
    from tokenserve.catalog.downloads import cache_folder

    for path in cache_folder().glob("*"):
        if path.name != "tables":
            (folder / path.name).symlink_to(path)
    variables = os.environ | {"TOKENSERVE_CACHE_DIR": str(folder), "TOKENSERVE_OFFLINE": "1"}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    return variables


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vocabulary", "-v", action="append", default=[], help="also count with this one")
    parser.add_argument("--only", action="append", help="a case, such as count or serve")
    parser.add_argument("--python", default=sys.executable, help="the Python whose tokenserve is timed")
    parser.add_argument("--runs", type=int, default=9)
    arguments = parser.parse_args()
    for name, case in cases_for(arguments.vocabulary).items():
        if not arguments.only or name in arguments.only:
            measure(name, case, arguments.python, arguments.runs)


if __name__ == "__main__":
    main()

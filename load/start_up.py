"""Time and memory until /health answers with a fetched vocabulary, against an empty FastAPI app."""

import argparse
import socket
import statistics
import subprocess
import sys
import time
from contextlib import suppress

from load.measures import megabytes, with_spread
from tests.servers import COMMAND, free_port

EMPTY = "import fastapi, sys, uvicorn; uvicorn.run(fastapi.FastAPI(), port=int(sys.argv[1]))"
PATIENCE_SECONDS = 60


def start(command: list[str]) -> tuple[float, float]:
    port, started = free_port(), time.perf_counter()
    with subprocess.Popen([*command, str(port)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None and time.perf_counter() - started < PATIENCE_SECONDS:
                with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)) as connection:
                    connection.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
                    if connection.recv(1):
                        return time.perf_counter() - started, megabytes(process.pid)
                time.sleep(0.005)
            sys.exit(f"{' '.join(command)} did not start")
        finally:
            process.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vocabulary", default="o200k_base")
    parser.add_argument("--runs", type=int, default=9)
    arguments = parser.parse_args()
    commands = {
        "tokenserve": [*COMMAND, "serve", "--offline", "-v", arguments.vocabulary, "--port"],
        "empty FastAPI": [sys.executable, "-c", EMPTY],
    }
    runs = [list(map(start, commands.values())) for _ in range(arguments.runs)]
    for name, measured in zip(commands, zip(*runs, strict=True), strict=True):
        seconds, memory = zip(*measured, strict=True)
        print(f"{name}: {with_spread(seconds)} s, {statistics.median(memory):.0f} MB")


if __name__ == "__main__":
    main()

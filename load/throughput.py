"""Requests a second by wrk, against fastokens behind FastAPI: gpt2, one worker, metrics on, the cache off.

Each run starts both servers afresh. The bodies repeat once the text runs out.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from tokenserve.catalog.sources import resolve

from load.library import documents
from load.measures import text_of, with_spread
from load.peers import HERE, ONE_THREAD, python_for
from tests.servers import free_port, serving, wait_for

ROWS = {"200-byte counts": ("/v1/count", 200, "count"), "256 KB encodes": ("/v1/encode", 256 << 10, "ids")}
CONNECTIONS = 8


@contextmanager
def ours() -> Iterator[str]:
    with serving("-v", "gpt2", "--cache-policy=off") as server:
        yield server.url


@contextmanager
def peer() -> Iterator[str]:
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [python_for("fastokens"), "-m", "uvicorn", "load.wrapped_peer:app", f"--port={port}", "--log-level=error"]
    variables = os.environ | ONE_THREAD | {"TOKENIZER_JSON": str(resolve("gpt2").fetch() / "tokenizer.json")}

    def answers() -> object:
        with suppress(httpx.TransportError):
            return httpx.get(url, trust_env=False)

    with subprocess.Popen(command, env=variables, cwd=HERE.parent) as process:
        try:
            wait_for(answers)
            yield url
        finally:
            process.terminate()


def requests_a_second(url: str, bodies: Path, seconds: int) -> float:
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s", HERE / "bodies.lua", url, "--", bodies]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in report, report
    return float(re.findall(r"Requests/sec:\s*([\d.]+)", report)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a file or folder with some megabytes of text")
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--seconds", type=int, default=2)
    arguments = parser.parse_args()
    data = text_of(arguments.text).encode()
    for label, (route, size, field) in ROWS.items():
        checked, *texts = documents(data, size)
        speeds, answers = {ours: [], peer: []}, []
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as bodies:
            bodies.writelines(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts)
            bodies.flush()
            for server in [ours, peer] * arguments.runs:
                with server() as url:
                    answers.append(httpx.post(url + route, json={"text": checked}, trust_env=False).json()[field])
                    assert answers[-1] == answers[0]
                    speeds[server].append(requests_a_second(url + route, Path(bodies.name), arguments.seconds))
        ratios = [a / b for a, b in zip(speeds[ours], speeds[peer], strict=True)]
        medians = " against ".join(f"{statistics.median(each):,.0f}" for each in speeds.values())
        print(f"{label}: {medians} a second; {with_spread(ratios)}")


if __name__ == "__main__":
    main()

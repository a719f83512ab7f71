"""How long small requests wait while large ones flood a worker, and while Redis fails. All on loopback."""

import argparse
import json
import signal
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import httpx

from load.measures import in_milliseconds, megabytes, text_of
from tests.servers import RedisServer, repeating, serving, wait_for

LARGE_BYTES = 8_000_000


def timed(url: str, body: bytes | None) -> Callable[[httpx.Client], tuple[float, str]]:
    def ask(client: httpx.Client) -> tuple[float, str]:
        time.sleep(0.005)
        started = time.perf_counter()
        reply = client.request("POST" if body else "GET", url, content=body).raise_for_status()
        return time.perf_counter() - started, reply.headers.get("x-cache", "")

    return ask


def probe(url: str, body: bytes | None, seconds: float) -> list[tuple[float, str]]:
    """Runs in a process of its own, so that it never waits for the flooding clients' GIL."""
    with repeating(timed(url, body), 1) as results:
        time.sleep(seconds)
    return results


def flood(text: str, route: str, clients: int, seconds: float) -> None:
    large = (text.encode() * (LARGE_BYTES // len(text) + 1))[-LARGE_BYTES:].decode(errors="ignore")
    rest = json.dumps(large, ensure_ascii=False).encode()[1:] + b"}"
    with serving("-v", "gpt2") as server:

        def send(client: httpx.Client) -> int:
            start = b'{"text": "%d' % time.time_ns()
            length = {"content-length": str(len(start) + len(rest))}
            reply = client.post(server.url + route, content=iter([start, rest]), headers=length)
            time.sleep(int(reply.headers.get("retry-after", 0)))
            return reply.status_code

        with (
            ProcessPoolExecutor(2, get_context("spawn")) as probing,
            repeating(send, clients) as statuses,
        ):
            small = [("/health", None), ("/v1/count", b'{"text": "a small one"}')]
            running = [probing.submit(probe, server.url + path, body, seconds) for path, body in small]
            probes, counts = (future.result() for future in running)
        peak = megabytes(server.process.pid, "VmHWM")
        print(f"{clients} clients send 8 MB to {route}: statuses {dict(Counter(statuses))}, peak memory {peak:.0f} MB")
        for name, results in (("/health", probes), ("small counts", counts)):
            print(f"  {name}: {in_milliseconds([wait for wait, _ in results])}")


def redis_faults() -> None:
    options = ("-v", "gpt2", "--cache-policy=always", "--cache-bytes=0")
    with RedisServer() as redis, serving(*options, "--redis-url", redis.url) as server:

        def fill() -> None:
            redis.client.config_set("maxmemory", 1)
            redis.client.flushall()

        faults = {
            "killed": (redis.kill, redis.start),
            "frozen": (
                lambda: redis.process.send_signal(signal.SIGSTOP),
                lambda: redis.process.send_signal(signal.SIGCONT),
            ),
            "full": (fill, lambda: redis.client.config_set("maxmemory", 0)),
        }
        with repeating(timed(server.url + "/v1/count", b'{"text": "a hot one"}'), 4) as results:
            for name, (damage, mend) in faults.items():
                wait_for(lambda: results and results[-1][1] == "redis")
                first = len(results)
                damage()
                time.sleep(4)
                mend()
                mended = time.monotonic()
                wait_for(lambda: results[-1][1] == "redis")
                waits = in_milliseconds([wait for wait, _ in results[first:]])
                print(f"Redis {name}: {waits}; hits again after {time.monotonic() - mended:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="text to send")
    parser.add_argument("--seconds", type=float, default=10)
    arguments = parser.parse_args()
    for route, clients in (("/v1/count", 8), ("/v1/encode", 8), ("/v1/encode", 32)):
        flood(text_of(arguments.folder), route, clients, arguments.seconds)
    redis_faults()

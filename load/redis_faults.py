"""How long requests wait while Redis is killed, frozen or full. All on loopback."""

import signal
import time
from collections.abc import Callable

import httpx

from load.measures import in_milliseconds
from tests.servers import RedisServer, repeating, serving, wait_for


def timed(url: str, body: bytes) -> Callable[[httpx.Client], tuple[float, str]]:
    def ask(client: httpx.Client) -> tuple[float, str]:
        time.sleep(0.005)
        started = time.perf_counter()
        reply = client.post(url, content=body).raise_for_status()
        return time.perf_counter() - started, reply.headers.get("x-cache", "")

    return ask


def main() -> None:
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
    main()

"""Restarts three replicas in turn, behind the shipped nginx config and with one Redis, under the Locust scenarios."""

import argparse
import sys
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path

from load.measures import text_of
from load.soak import locust
from tests.nginx import nginx
from tests.servers import RedisServer, Server, free_port, serving, wait_for

REPLICAS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="text to send")
    parser.add_argument("--seconds", type=int, default=60)
    arguments = parser.parse_args()
    with RedisServer() as redis, ExitStack() as running:

        def start(port: int) -> Server:
            options = ("-v", "gpt2", "--root-path=/tokens", "--redis-url", redis.url, "--cache-policy=always")
            return running.enter_context(serving(*options, "--port", port))

        replicas, restarts = {port: start(port) for port in (free_port() for _ in range(REPLICAS))}, 0
        with nginx(replicas) as url, locust(url, text_of(arguments.folder), 20, arguments.seconds) as run:
            for port in cycle(replicas):
                server = replicas[port]
                wait_for(lambda: run.poll() is not None or server.metric("tokens_total"))  # noqa: B023
                if run.poll() is not None:
                    break
                server.process.terminate()
                assert server.process.wait(40) == 0
                replicas[port], restarts = start(port), restarts + 1
        print(f"\nThere were {restarts} restarts.")
    sys.exit(run.returncode or restarts < REPLICAS)


if __name__ == "__main__":
    main()

"""Starts a server and a Redis on loopback, runs the Locust scenarios against them, and watches memory."""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tokenizers import Tokenizer

from load.measures import megabytes, text_of
from load.peers import HERE, python_for
from tests.references import hub_file
from tests.servers import RedisServer, serving

# How many cases, and the least and most characters in each.
SCENARIOS = {
    "billing": (3000, 50, 2000),
    "hot": (5000, 20, 500),
    "sidecar": (150, 2000, 40_000),
    "large": (3, 500_000, 1_000_000),
}


def cases(text: str) -> dict[str, list[dict[str, object]]]:
    reference, seeded = Tokenizer.from_file(str(hub_file("gpt2"))), random.Random(0)

    def case(least: int, most: int) -> dict[str, object]:
        part = text[(start := seeded.randrange(max(len(text) - most, 1))) : start + seeded.randint(least, most)]
        return {"text": part, "ids": reference.encode(part).ids}

    return {name: [case(least, most) for _ in range(count)] for name, (count, least, most) in SCENARIOS.items()}


@contextmanager
def locust(url: str, text: str, users: int, seconds: int) -> Iterator["subprocess.Popen[bytes]"]:
    """Runs the scenarios in the background, and prints their results once they have ended."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "cases").write_text(json.dumps(cases(text)))
        command = [python_for("locust").with_name("locust"), "-f", HERE / "locustfile.py", "--headless"]
        command += ["--only-summary", "--host", url, "--users", users, "--spawn-rate", 20, "--run-time", seconds]
        variables = os.environ | {"TOKENSERVE_LOAD_CASES": f"{scratch}/cases"}
        with subprocess.Popen([*map(str, command), "--csv", f"{scratch}/run"], env=variables, stdout=sys.stderr) as run:
            yield run
        print("| Scenario | Requests | Failures | Median ms | p99 ms |\n" + "|---" * 5 + "|")
        for row in csv.DictReader(Path(scratch, "run_stats.csv").read_text().splitlines()):
            print("|", " | ".join(row[key] for key in ("Name", "Request Count", "Failure Count", "50%", "99%")), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="text to send")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--users", type=int, default=20)
    parser.add_argument("--cache-policy", default="always")
    arguments = parser.parse_args()
    with (
        RedisServer("--maxmemory", "256mb", "--maxmemory-policy", "allkeys-lfu") as redis,
        serving("-v", "gpt2", "--redis-url", redis.url, "--cache-policy", arguments.cache_policy) as server,
    ):
        memory = []
        with locust(server.url, text_of(arguments.folder), arguments.users, arguments.seconds) as run:
            while run.poll() is None:
                with suppress(subprocess.TimeoutExpired):
                    run.wait(arguments.seconds / 10)
                memory.append(f"{megabytes(server.process.pid):.0f}")
        print("\nThe server's memory in MB, at each tenth of the run:", ", ".join(memory))
        for tier in ("local", "redis"):
            hits, total = (server.metric("cache_lookups_total", tier=tier, **more) for more in ({"result": "hit"}, {}))
            print(f"Hits in the {tier} tier: {hits:,.0f} of {total:,.0f}")
    sys.exit(run.returncode)


if __name__ == "__main__":
    main()

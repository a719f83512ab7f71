"""The Locust scenarios. load/soak.py starts them, with cases whose answers come from tokenizers."""

import json
import os
import random
from itertools import accumulate
from pathlib import Path
from typing import Any

from locust import FastHttpUser, constant_throughput, task

CASES: dict[str, list[dict[str, Any]]] = json.loads(Path(os.environ["TOKENSERVE_LOAD_CASES"]).read_bytes())
ZIPF = list(accumulate(1 / rank for rank in range(1, len(CASES["hot"]) + 1)))


class Checking(FastHttpUser):
    abstract = True

    def ask(self, name: str, route: str, case: dict[str, Any], fresh: bool) -> None:
        # A special token ends what comes before it, so a count of them changes the key and nothing else.
        extra = random.randrange(200) if fresh else 0
        body = {"text": case["text"] + "<|endoftext|>" * extra, "parse_special_tokens": True}
        with self.client.post(route, json=body, name=name, catch_response=True) as reply:
            if reply.status_code != 200:
                reply.failure(f"status {reply.status_code}")
                return
            answer, expected = reply.json(), case["ids"] + [50256] * extra
            if answer["count"] != len(expected) or answer.get("ids", expected) != expected:
                reply.failure("a wrong answer")


class Billing(Checking):
    weight = 8
    wait_time = constant_throughput(25)

    @task
    def count(self) -> None:
        self.ask("billing counts", "/v1/count", random.choice(CASES["billing"]), fresh=True)


class HotStrings(Checking):
    weight = 8
    wait_time = constant_throughput(25)

    @task
    def encode(self) -> None:
        self.ask("hot strings", "/v1/encode", random.choices(CASES["hot"], cum_weights=ZIPF)[0], fresh=False)


class Sidecar(Checking):
    weight = 3
    wait_time = constant_throughput(15)

    @task
    def encode(self) -> None:
        self.ask("sidecar prompts", "/v1/encode", random.choice(CASES["sidecar"]), fresh=True)


class Documents(Checking):
    weight = 1
    wait_time = constant_throughput(1)

    @task
    def encode(self) -> None:
        self.ask("large documents", "/v1/encode", random.choice(CASES["large"]), fresh=True)

"""Reloads a server again and again under HTTP and gRPC load, and checks every reply and the server's memory.

Each reload replaces the file of the model `changing` with the next of three real vocabularies, and adds or removes the
model `passing`. Some follow a reload of a damaged file. The ids come from tokenizers.
"""

import argparse
import os
import random
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import httpx
from tokenizers import Tokenizer

from load.measures import in_milliseconds, shared_megabytes, text_of
from tests.references import hub_file
from tests.rpc_clients import OWN_CONNECTION, call, serving_both
from tests.servers import Server, wait_for

ROTATION = ("gpt2", "bert-base-uncased", "t5-small")
PASSING, STEADY = "roberta-base", "gpt2"
CONNECTIONS_FOR_EACH_DOOR = 4

Ids = list[int] | None  # None is the reply that there is no such model.
Ask = Callable[[str, str], Ids]


class Trial:
    def __init__(self, folder: Path, texts: list[str]) -> None:
        self.folder, self.texts, self.config = folder, texts, folder / "config.toml"
        tokenizers = {name: Tokenizer.from_file(str(hub_file(name))) for name in (*ROTATION, PASSING)}
        self._ids = {
            name: {text: tokenizer.encode(text, add_special_tokens=False).ids for text in texts}
            for name, tokenizer in tokenizers.items()
        }
        # A reply may be from the newest version that was written, but not from one older than any reply has shown.
        self.written = self.shown = 0
        self.outcomes: Counter[str] = Counter()
        self.seconds: list[float] = []
        self.done = threading.Event()
        self.write(0)

    def write(self, version: int) -> None:
        self.written = version
        shutil.copyfile(hub_file(ROTATION[version % len(ROTATION)]), self.folder / "changing.json")
        sources = ["changing.json", f"steady={hub_file(STEADY)}", *[f"passing={hub_file(PASSING)}"] * (version % 2)]
        self.config.write_text(f"vocabulary = {sources}")

    def expected(self, version: int, model: str, text: str) -> Ids:
        name = {"changing": ROTATION[version % len(ROTATION)], "steady": STEADY, "passing": version % 2 and PASSING}
        return self._ids[name[model]][text] if name[model] else None

    def keep_asking(self, door: str, ask: Ask, seed: int) -> None:
        seeded = random.Random(seed)
        while not self.done.is_set():
            model, text = seeded.choice(["changing", "passing", "steady"]), seeded.choice(self.texts)
            oldest, started = self.shown, time.perf_counter()
            try:
                ids = ask(model, text)
            except (httpx.HTTPError, grpc.RpcError) as error:
                self.outcomes[f"{door} failed: {type(error).__name__}"] += 1
                continue
            self.seconds.append(time.perf_counter() - started)
            fitting = [each for each in range(oldest, self.written + 1) if self.expected(each, model, text) == ids]
            self.shown = max(self.shown, min(fitting, default=0))
            self.outcomes[f"{door} {'right' if fitting else 'wrong'}"] += 1


def over_http(server: Server) -> Ask:
    client = httpx.Client(base_url=server.url, timeout=30, trust_env=False)

    def ask(model: str, text: str) -> Ids:
        reply = client.post("/v1/encode", json={"model": model, "text": text})
        return None if reply.status_code == 404 else reply.raise_for_status().json()["ids"]

    return ask


def over_grpc(server: Server) -> Ask:
    channel = grpc.insecure_channel(server.target, OWN_CONNECTION)

    def ask(model: str, text: str) -> Ids:
        try:
            return list(call(channel, "Encode", model=model, text=text).ids)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.NOT_FOUND:
                raise
            return None

    return ask


def reload(server: Server, expected_line: str, by_signal: bool) -> None:
    before = server.log.count(expected_line)
    if by_signal:
        server.process.send_signal(signal.SIGHUP)
    wait_for(lambda: server.log.count(expected_line) > before)


def run(trial: Trial, workers: int, reloads: int) -> bool:
    options = ("--config", trial.config, "--workers", workers, "--cache-policy=always", "--cache-bytes=4000000")
    with serving_both(*options, "--log-format=text") as server, ThreadPoolExecutor(16) as pool:
        wait_for(lambda: all(ready(server) for _ in range(workers)))
        doors = [("HTTP", over_http), ("gRPC", over_grpc)] * CONNECTIONS_FOR_EACH_DOOR
        load = [pool.submit(trial.keep_asking, door, ask(server), seed) for seed, (door, ask) in enumerate(doors)]
        memory = []
        try:
            for version in range(1, reloads + 1):
                if version % 10 == 5:
                    (trial.folder / "changing.json").write_bytes(hub_file("gpt2").read_bytes()[:100_000])
                    reload(server, "the reload failed", by_signal=True)
                trial.write(version)
                reload(server, "reloaded in", by_signal=version % 4 > 1)
                trial.shown = version
                if version % 6 == 0:  # The same models are loaded each time.
                    time.sleep(2)
                    memory.append(f"{shared_megabytes([server.process.pid, *server.workers]):.0f}")
        finally:
            trial.done.set()
        for each in load:
            each.result()
        if workers > 1:
            check_new_workers(trial, server)
    print(f"{workers} workers, {reloads} reloads: {dict(sorted(trial.outcomes.items()))}")
    print(f"  {in_milliseconds(trial.seconds)}\n  MB after every sixth reload: {', '.join(memory)}")
    return all(outcome.endswith("right") for outcome in trial.outcomes)


def ready(server: Server) -> bool:
    with grpc.insecure_channel(server.target, OWN_CONNECTION) as channel:
        return grpc.channel_ready_future(channel).result(30) is None


def check_new_workers(trial: Trial, server: Server) -> None:
    """A killed worker loses its connections, so this comes after the load."""
    (trial.folder / "changing.json").write_text("{")
    for pid in (killed := server.workers):
        os.kill(pid, signal.SIGKILL)
    wait_for(lambda: len(server.workers - killed) == len(killed))
    for text in trial.texts[:100]:
        is_right = over_http(server)("changing", text) == trial.expected(trial.written, "changing", text)
        trial.outcomes[f"new workers {'right' if is_right else 'wrong'}"] += 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="text to send")
    parser.add_argument("--reloads", type=int, default=50)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 4])
    arguments = parser.parse_args()
    text, seeded = text_of(arguments.folder), random.Random(0)
    # The longest go to a thread, and so are in flight for longer.
    sizes = [*[200] * 480, *[40_000] * 20]
    texts = [text[(start := seeded.randrange(len(text) - size)) : start + size] for size in sizes]
    passed = []
    for workers in arguments.workers:
        with tempfile.TemporaryDirectory() as folder:
            passed.append(run(Trial(Path(folder), texts), workers, arguments.reloads))
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()

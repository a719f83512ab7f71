"""What one worker and four take together (PSS), and how soon a killed worker's replacement serves. Linux only."""

import argparse
import os
import signal
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

import httpx

from load.measures import shared_megabytes, text_of, with_spread
from tests.rpc_clients import serving_both
from tests.servers import Server, wait_for

SETTLING_SECONDS = 3
REQUEST_CHARS = 4000
KILLS = 10


def megabytes_of(server: Server) -> str:
    time.sleep(SETTLING_SECONDS)
    return f"{shared_megabytes([server.process.pid, *server.workers]):.0f}"


def send(server: Server, text: str, seconds: float) -> None:
    """Every connection sends the whole text to every model, from a place of its own, for as long as time allows."""
    models = [card["id"] for card in server.client.get("/v1/models").json()["data"]]
    starts, deadline = range(0, len(text), REQUEST_CHARS), time.monotonic() + seconds

    def keep_sending(connection: int) -> None:
        with httpx.Client(base_url=server.url, trust_env=False, timeout=60) as client:
            middle = connection * len(starts) // 16
            for start in cycle([*starts[middle:], *starts[:middle]]):
                if time.monotonic() > deadline:
                    return
                parts = [text[at : at + REQUEST_CHARS] for at in range(start, start + 4 * REQUEST_CHARS, REQUEST_CHARS)]
                for model in models:
                    client.post("/v1/count/batch", json={"model": model, "texts": parts}).raise_for_status()

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(keep_sending, range(16)))


def seconds_to_replace(server: Server) -> float:
    """The other workers are frozen, so only the new one can answer."""
    killed, *others = server.workers
    for pid in others:
        os.kill(pid, signal.SIGSTOP)
    with httpx.Client(base_url=server.url, trust_env=False) as client:
        started = time.perf_counter()
        os.kill(killed, signal.SIGKILL)
        wait_for(lambda: f"(pid {killed})" in server.log)
        client.post("/v1/count", json={"text": "hello"}).raise_for_status()
        seconds = time.perf_counter() - started
    for pid in others:
        os.kill(pid, signal.SIGCONT)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="text to send")
    parser.add_argument("sources", nargs="+", help="the vocabularies to load")
    parser.add_argument("--seconds", type=int, default=120, help="of traffic")
    arguments = parser.parse_args()
    text = text_of(arguments.folder)
    sources = [str(Path(each).absolute()) if Path(each).exists() else each for each in arguments.sources]
    print("| Workers | MB at the start | After traffic | Loaded by a reload | Seconds to replace one |")
    print("|---" * 5 + "|")
    for workers in (1, 4):
        with tempfile.NamedTemporaryFile("w", suffix=".toml") as file:
            (config := Path(file.name)).write_text(f"vocabulary = {sources}")
            with serving_both("--config", config, "--workers", workers) as server:
                row = [str(workers), megabytes_of(server)]
                send(server, text, arguments.seconds)
                row.append(megabytes_of(server))
                replaced = with_spread(seconds_to_replace(server) for _ in range(KILLS)) if workers > 1 else ""
            config.write_text('vocabulary = ["tiny-bpe"]')
            with serving_both("--config", config, "--workers", workers) as server:
                config.write_text(f"vocabulary = {sources}")
                wait_for(lambda: "reloaded in" in server.log, 300)
                print("|", " | ".join([*row, megabytes_of(server), replaced]), "|")


if __name__ == "__main__":
    main()

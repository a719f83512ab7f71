"""Compares two running vLLM servers, without and with tokenserve's plugin: their ids, and their CPU time a request.

Both get the same requests in turns, and no text is sent twice. It exits with 1 if any ids differ. Linux only.

    python -m load.vllm_plugin folder-of-text PLAIN_URL PLAIN_PID ACCELERATED_URL ACCELERATED_PID
"""

import argparse
import statistics
import sys
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from pathlib import Path

import httpx

from load.measures import cpu_seconds, text_of, with_spread
from load.random_chats import Json

# The characters of a request, and the requests of a round. The kernel counts CPU time in steps of 10 ms.
SIZES = {200: 150, 4_000: 60, 20_000: 25}
ROUNDS = 5


def as_prompt(text: str) -> Json:
    return {"prompt": text}


def as_chat(text: str) -> Json:
    turn = len(text) // 3
    texts = text[:turn], text[turn : 2 * turn], text[2 * turn :]
    return {"messages": [{"role": role, "content": each} for role, each in zip(cycle(("user", "assistant")), texts)]}


ROUTES: dict[str, Callable[[str], Json]] = {"/v1/completions/render": as_prompt, "/v1/chat/completions/render": as_chat}


def answered(client: httpx.Client, pid: int, route: str, requests: list[Json]) -> tuple[list[list[int]], float]:
    """Each request's ids, and the milliseconds of CPU time that the server took for one."""
    before = cpu_seconds(pid)
    replies = [client.post(route, json=request).raise_for_status().json() for request in requests]
    milliseconds = 1000 * (cpu_seconds(pid) - before) / len(requests)
    return [(reply[0] if isinstance(reply, list) else reply)["token_ids"] for reply in replies], milliseconds


def compare(servers: list[tuple[httpx.Client, int]], route: str, size: int, characters: Iterator[str]) -> int:
    """Prints a row of the table, and gives the number of requests whose ids differ."""
    times, differing = [], 0
    for _ in range(1 + ROUNDS):
        texts = ["".join(islice(characters, size)) for _ in range(SIZES[size])]
        if len(texts[-1]) < size:
            sys.exit("the folder has too little text")
        requests = [ROUTES[route](text) | {"max_tokens": 1} for text in texts]
        (expected, plain), (found, accelerated) = (answered(*server, route, requests) for server in servers)
        differing += sum(theirs != ours for theirs, ours in zip(expected, found, strict=True))
        times.append((plain, accelerated))
    del times[0]  # It warms the servers up.
    plain, accelerated = map(statistics.median, zip(*times, strict=True))
    ratios = with_spread(before / after for before, after in times)
    print(f"| {route} | {size:,} | {plain:.2f} | {accelerated:.2f} | {ratios} | {differing} |", flush=True)
    return differing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    for kind in ("plain", "accelerated"):
        parser.add_argument(f"{kind}_url")
        parser.add_argument(f"{kind}_pid", type=int)
    given = parser.parse_args()
    servers = [
        (httpx.Client(base_url=url, timeout=60, trust_env=False), pid)
        for url, pid in ((given.plain_url, given.plain_pid), (given.accelerated_url, given.accelerated_pid))
    ]
    characters = iter(text_of(given.folder))
    print("| Route | Characters | Plain, ms | Accelerated, ms | Ratio | Ids that differ |\n" + "|---" * 6 + "|")
    sys.exit(sum(compare(servers, route, size, characters) for route in ROUTES for size in SIZES) > 0)


if __name__ == "__main__":
    main()

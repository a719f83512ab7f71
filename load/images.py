"""The CPU time that tokenserve and other servers take to render a chat with four new 1280x720 JPEGs of about 200 kB.

All the servers get the same requests, in turns, with the others suspended, so that all meet the same noise.
No server sees an image twice. A server's time is that of all its processes and threads, and its ids must equal ours.
A peer is a command line with {model} and {port} in it:

    python -m load.images MODEL --peer "vllm-rs=vllm-rs render {model} --port {port} --served-model-name m"
"""

import argparse
import base64
import io
import json
import os
import random
import shlex
import signal
import statistics
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
from PIL import Image

from load.measures import with_spread
from load.service import CHATS, OURS, Server, started
from tests.servers import COMMAND

SIZE = (1280, 720)
IMAGES_IN_A_CHAT = 4
# Noise of this size, enlarged, has about as much detail for JPEG to keep as a photo has.
NOISE_SIZE = (160, 90)
QUALITY = 78
# A server may still be freeing memory or writing its log when its reply has arrived.
SETTLING_SECONDS = 0.02


def new_photo(seeded: random.Random) -> bytes:
    noise = Image.frombytes("RGB", NOISE_SIZE, seeded.randbytes(3 * NOISE_SIZE[0] * NOISE_SIZE[1]))
    noise.resize(SIZE, Image.Resampling.BICUBIC).save(file := io.BytesIO(), "JPEG", quality=QUALITY)
    return file.getvalue()


def new_body(seeded: random.Random) -> bytes:
    urls = [f"data:image/jpeg;base64,{base64.b64encode(new_photo(seeded)).decode()}" for _ in range(IMAGES_IN_A_CHAT)]
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    message = {"role": "user", "content": [*parts, {"type": "text", "text": "What differs between these photos?"}]}
    return json.dumps({"model": "m", "messages": [message], "mm_payload": "none"}).encode()


def cpu_seconds(server: Server) -> dict[int, float]:
    """For each of its processes, with the threads that have ended. /proc's own figures are in steps of 10 ms."""
    seconds = {}
    for pid in (int(folder.name) for folder in Path("/proc").glob("[0-9]*")):
        with suppress(OSError):
            if os.getsid(pid) == server.process_group:
                seconds[pid] = time.clock_gettime(~pid << 3 | 2)  # Linux's id for a process's CPU clock.
    return seconds


def take_turn(server: Server, bodies: list[bytes]) -> tuple[float, list[list[int]]]:
    """The CPU seconds for each request on average, and each reply's ids. It leaves the server suspended."""
    os.killpg(server.process_group, signal.SIGCONT)
    headers = {"Content-Type": "application/json"}
    with httpx.Client(base_url=server.url, headers=headers, trust_env=False, timeout=120) as client:
        client.get("/health")  # Waking up and accepting a connection are no part of a request.
        before = cpu_seconds(server)
        replies = [client.post(CHATS, content=body) for body in bodies]
        time.sleep(SETTLING_SECONDS)
        os.killpg(server.process_group, signal.SIGSTOP)
        after = cpu_seconds(server)
    assert all(reply.is_success for reply in replies), [reply.text[:300] for reply in replies]
    assert before.keys() <= after.keys(), "a process ended, and its time is lost"
    return (sum(after.values()) - sum(before.values())) / len(bodies), [reply.json()["token_ids"] for reply in replies]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path, help="the folder of a model that takes images")
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=COMMAND", help="it serves the model as m")
    parser.add_argument("--turns", type=int, default=7, help="of each server, after one that warms it up")
    parser.add_argument("--requests", type=int, default=30, help="in each turn")
    arguments = parser.parse_args()
    commands = {OURS: [*COMMAND, "serve", "--vocabulary=m={model}", "--port={port}"]}
    commands |= {name: shlex.split(command) for name, _, command in (peer.partition("=") for peer in arguments.peer)}
    cores, seeded, seconds = sorted(os.sched_getaffinity(0)), random.Random(0), defaultdict[str, list[float]](list)
    os.sched_setaffinity(0, cores[-1:])
    with ExitStack() as stack:
        servers = {}
        for name, command in commands.items():
            servers[name] = stack.enter_context(started(command, arguments.model, cores[0]))
            take_turn(servers[name], [new_body(seeded) for _ in range(arguments.requests)])
        for _ in range(arguments.turns):
            bodies, ids = [new_body(seeded) for _ in range(arguments.requests)], {}
            for name in seeded.sample(list(servers), len(servers)):
                taken, ids[name] = take_turn(servers[name], bodies)
                seconds[name].append(taken)
            assert not (others := [name for name in ids if ids[name] != ids[OURS]]), f"other ids from {others}"
    print(f"A request has about {len(bodies[0]) / 1e6:.2f} MB, and {len(ids[OURS][0]):,} ids on every server.\n")
    print("| Server | CPU time for a request | Times tokenserve's |\n|---|---|---|")
    for name in commands:
        ratios = with_spread(theirs / ours for theirs, ours in zip(seconds[name], seconds[OURS], strict=True))
        print(f"| {name} | {1000 * statistics.median(seconds[name]):.2f} ms | {'' if name == OURS else ratios} |")


if __name__ == "__main__":
    main()

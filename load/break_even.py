"""From what size a Redis hit beats computing: hashing, the round trip and unpacking the reply included."""

import argparse
import random
import statistics
import time
from pathlib import Path

import tokenserve
import uvloop
from tokenserve.cache.entries import key_for, pack, unpack
from tokenserve.cache.shared import SharedOptions, SharedTier

from load.measures import text_of
from tests.servers import RedisServer

SIZES = [1 << power for power in range(10, 19, 2)]
SAMPLES = 31


async def measure(text: str, names: list[str], redis: RedisServer) -> None:
    tier = SharedTier(SharedOptions(redis.url, False, 2, 60), lambda _: None, lambda *_: None)
    await tier.start()
    blocks = [text[start : start + SIZES[-1]] for start in range(0, len(text) - SIZES[-1], SIZES[-1])]
    random.Random(0).shuffle(blocks)
    seen, unseen = blocks[SAMPLES * 2 :], blocks[: SAMPLES * 2]
    print("Mean microseconds to compute / to get a hit, by characters of text.\n")
    print("| |", " | ".join(f"{size:,}" for size in SIZES), "|\n" + "|---" * (len(SIZES) + 1) + "|")
    for name in names:
        for operation in ("count", "encode"):
            tokenizer, cells = tokenserve.load(name), []
            compute = tokenizer.count if operation == "count" else tokenizer.tokenize
            # A server that has run for a while has met the common words.
            tokenizer.count("".join(seen))
            for size in SIZES:
                computing, fetching = [], []
                for block in unseen[:SAMPLES] if size == SIZES[-1] else unseen[SAMPLES:]:
                    # Each size takes a part of the block that no other size does.
                    part = block[-2 * size :][:size]
                    started = time.perf_counter()
                    value = compute(part)
                    computing.append(time.perf_counter() - started)
                    redis.client.set(key := key_for(b"", part), pack(key, value))
                    started = time.perf_counter()
                    (entry,) = await tier.read([key_for(b"", part)])
                    assert unpack(key, entry) is not None
                    fetching.append(time.perf_counter() - started)
                cells.append(" / ".join(f"{1e6 * statistics.mean(times):,.0f}" for times in (computing, fetching)))
            print(f"| {name} {operation} |", " | ".join(cells), "|")
    await tier.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a file or folder with over 20 MB of text")
    parser.add_argument("--vocabularies", nargs="+", default=["o200k_base", "bert-base-uncased", "t5-small"])
    arguments = parser.parse_args()
    with RedisServer() as server:
        uvloop.run(measure(text_of(arguments.text), arguments.vocabularies, server))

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

SIZES = [1 << power for power in range(8, 19, 2)]
SAMPLES = 31


async def measure(text: str, names: list[str], redis: RedisServer) -> None:
    tier = SharedTier(SharedOptions(redis.url, False, 2, 60), lambda _: None, lambda *_: None)
    await tier.start()
    print("Median microseconds to compute / to get a hit, by characters of text.\n")
    print("| |", " | ".join(f"{size:,}" for size in SIZES), "|\n" + "|---" * (len(SIZES) + 1) + "|")
    for name in names:
        tokenizer = tokenserve.load(name)
        # A server that has run for a while has met the common words, so it meets those of half the text.
        tokenizer.count(text[: len(text) // 2])
        for operation, compute in (("count", tokenizer.count), ("encode", tokenizer.tokenize)):
            cells = []
            for size in SIZES:
                computing, fetching = [], []
                for _ in range(SAMPLES):
                    part = text[(start := random.randrange(len(text) // 2, len(text) - size)) : start + size]
                    started = time.perf_counter()
                    value = compute(part)
                    computing.append(time.perf_counter() - started)
                    redis.client.set(key := key_for(b"", part, None), pack(key, value))
                    started = time.perf_counter()
                    (entry,) = await tier.read([key_for(b"", part, None)])
                    assert unpack(key, entry) is not None
                    fetching.append(time.perf_counter() - started)
                cells.append(" / ".join(f"{1e6 * statistics.median(times):,.0f}" for times in (computing, fetching)))
            print(f"| {name} {operation} |", " | ".join(cells), "|")
    await tier.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a file or folder with some megabytes of text")
    parser.add_argument("--vocabularies", nargs="+", default=["o200k_base", "bert-base-uncased", "t5-small"])
    arguments = parser.parse_args()
    with RedisServer() as server:
        uvloop.run(measure(text_of(arguments.text), arguments.vocabularies, server))

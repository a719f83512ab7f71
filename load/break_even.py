"""From what size a hit in each tier of the cache beats computing.

A hit in Redis includes hashing, the round trip and unpacking the reply. A hit in the in-process tier includes the
repeat filter, which is also all that a new text pays on a busy server.
"""

import argparse
import random
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import tokenserve
import uvloop
from tokenserve.serving.cache.entries import Value, key_for, pack, unpack
from tokenserve.serving.cache.local_tier import LocalTier, local_key
from tokenserve.serving.cache.redis_tier import RedisOptions, RedisTier
from tokenserve.serving.cache.repeat_filter import RepeatFilter

from load.measures import text_of
from tests.servers import RedisServer

SIZES = [1 << power for power in range(8, 19, 2)]
SAMPLES = 31
TIMES = ("to compute", "to pass the repeat filter", "for a hit in process", "for a hit in Redis")


async def times_for(text: str, compute: Callable[[str], Value], shared: RedisTier, redis: RedisServer) -> list[float]:
    """The seconds of each of TIMES."""
    local, repeat_filter, scope = LocalTier(64 << 20, 60), RepeatFilter(), ("scope",)
    # A request has a string of its own, whose hash Python has not yet worked out.
    first_copy, second_copy = (text.encode().decode() for _ in range(2))
    started = time.perf_counter()
    value = compute(text)
    computed = time.perf_counter()
    repeat_filter.admits(first_copy)
    passed = time.perf_counter()
    local.put(local_key(scope, (text,)), (text,), value)
    stored = time.perf_counter()
    assert repeat_filter.admits(second_copy)
    assert local.get(local_key(scope, (second_copy,)), (second_copy,)) is not None
    found = time.perf_counter()
    redis.client.set(key := key_for(b"", text), pack(key, value))
    sent = time.perf_counter()
    (entry,) = await shared.read([key_for(b"", text)])
    assert unpack(key, entry) is not None
    return [computed - started, passed - computed, found - stored, time.perf_counter() - sent]


async def measure(text: str, names: list[str], redis: RedisServer) -> None:
    shared = RedisTier(RedisOptions(redis.url, False, 2, 60), lambda _: None, lambda *_: None)
    await shared.start()
    blocks = [text[start : start + SIZES[-1]] for start in range(0, len(text) - SIZES[-1], SIZES[-1])]
    random.Random(0).shuffle(blocks)
    seen, unseen = blocks[SAMPLES * 2 :], blocks[: SAMPLES * 2]
    print(f"Mean microseconds {' / '.join(TIMES)}, by characters of text.\n")
    print("| |", " | ".join(f"{size:,}" for size in SIZES), "|\n" + "|---" * (len(SIZES) + 1) + "|")
    for name in names:
        for operation in ("count", "encode"):
            tokenizer, cells = tokenserve.load(name), []
            compute = tokenizer.count if operation == "count" else tokenizer.tokenize
            # A server that has run for a while has met the common words.
            tokenizer.count("".join(seen))
            for size in SIZES:
                # Each size takes a part of a block that no other size does.
                parts = [
                    each[-2 * size :][:size] for each in (unseen[:SAMPLES] if size == SIZES[-1] else unseen[SAMPLES:])
                ]
                samples = [await times_for(part, compute, shared, redis) for part in parts]
                cells.append(" / ".join(f"{1e6 * statistics.mean(each):,.0f}" for each in zip(*samples, strict=True)))
            print(f"| {name} {operation} |", " | ".join(cells), "|")
    await shared.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a file or folder with over 20 MB of text")
    parser.add_argument("--vocabularies", nargs="+", default=["o200k_base", "bert-base-uncased", "t5-small"])
    arguments = parser.parse_args()
    with RedisServer() as server:
        uvloop.run(measure(text_of(arguments.text), arguments.vocabularies, server))

"""How much more text two threads encode than one, sharing a tokenizer that has met none of it."""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tokenserve
from tokenserve.engine.tokenizer import Tokenizer

from load.library import documents
from load.measures import text_of, with_spread

LARGE_TEXT = 256 << 10


def seconds(loaded: Tokenizer, texts: list[str], threads: int) -> float:
    fresh = Tokenizer(loaded.compiled.pipeline)
    with ThreadPoolExecutor(threads) as pool:
        started = time.perf_counter()
        list(pool.map(lambda text: len(fresh.encode(text)), texts))
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a file or folder with some megabytes of text")
    parser.add_argument("--vocabularies", nargs="+", default=["gpt2", "o200k_base", "bert-base-uncased", "t5-small"])
    parser.add_argument("--runs", type=int, default=9)
    arguments = parser.parse_args()
    texts = documents(text_of(arguments.text).encode(), LARGE_TEXT)
    for name in arguments.vocabularies:
        loaded = tokenserve.load(name)
        gains = [seconds(loaded, texts, 1) / seconds(loaded, texts, 2) for _ in range(arguments.runs)]
        print(f"{name}: {with_spread(gains)} times")


if __name__ == "__main__":
    main()

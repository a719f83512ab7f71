"""Seconds for a megabyte with no word boundaries, and how much longer ten megabytes take."""

import argparse
import random
import time

import tokenserve

from load.library import WORST_CASES


def seconds(tokenizer: tokenserve.Tokenizer, text: str) -> float:
    started = time.perf_counter()
    tokenizer.encode(text)
    return time.perf_counter() - started


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+")
    sources = parser.parse_args().sources
    texts = ["".join(random.Random(0).choices(alphabet, k=10_000_000)) for alphabet in WORST_CASES.values()]
    print("| |", " | ".join(WORST_CASES), "|\n" + "|---" * 5 + "|")
    for source in sources:
        loaded = tokenserve.load(source)
        timings = [(seconds(loaded, text[:1_000_000]), seconds(loaded, text)) for text in texts]
        print(f"| {source} |", " | ".join(f"{one:.3f} (x{ten / one:.0f})" for one, ten in timings), "|")

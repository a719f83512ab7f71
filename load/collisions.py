"""How much longer words take when they all collide in the word cache, than words as long that do not."""

import argparse

import tokenserve

from load.measures import with_spread
from load.worst_cases import seconds
from tests.texts import colliding_words

WORDS = 4000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+")
    parser.add_argument("--runs", type=int, default=9)
    arguments = parser.parse_args()
    words = colliding_words(WORDS)
    colliding, spread = " ".join(words), " ".join(word[::-1] for word in words)
    for source in arguments.sources:
        loaded = tokenserve.load(source)
        losses = [seconds(loaded, colliding) / seconds(loaded, spread) for _ in range(arguments.runs)]
        print(f"{source}: {with_spread(losses)} times as long")


if __name__ == "__main__":
    main()

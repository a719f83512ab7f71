"""How long words that collide in the word cache take, beside like words that it holds and like words that are new.

Words that collide keep pushing each other out, so they should cost more than held words and no more than new ones.
"""

import argparse

import tokenserve

from load.measures import with_spread
from load.worst_cases import seconds
from tests.texts import colliding_words, scattered

FAMILIES = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+")
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--lead", type=int, default=1, help="bytes before a word: 1 for a space, 3 for ▁, 0 for none")
    arguments = parser.parse_args()
    words = colliding_words(FAMILIES, arguments.lead)
    colliding, spread = " ".join(words), " ".join(scattered(words))
    for source in arguments.sources:
        against_held, against_new = [], []
        for _ in range(arguments.runs):
            # Each load has an empty cache with a new seed, and the seed decides how many of the words collide.
            loaded = tokenserve.load(source)
            loaded.encode(colliding)
            new, held = seconds(loaded, spread), seconds(loaded, spread)
            collided = seconds(loaded, colliding)
            against_held.append(collided / held)
            against_new.append(collided / new)
        print(f"{source}: {with_spread(against_held)} times as long as held words, {with_spread(against_new)} as new")


if __name__ == "__main__":
    main()

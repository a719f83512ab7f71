"""Slices a text of any length so that its count and its ids can be worked out from those of the slices.

A model may add tokens at a text's ends, or treat its start specially, so the counts of two halves need not add up.
Instead, neighbouring slices overlap around a cut point, and the overlap is counted once more and taken away:

    count(A + W + B) = count(A + W) + count(W + B) - count(W)

Each of those is a sum of what comes before the point and what comes after it, and all that is extra cancels.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

# Most steps of a pipeline cost one known character on each side.
SIDE_CHARS = 12
SEARCHED_CHARS = 1 << 14
MOST_TRIES = 300
LIKELY_POINT = re.compile(r"\b|(?<=\S)(?=\s)")
SURROGATE = re.compile("[\ud800-\udfff]")


class Slice(NamedTuple):
    text: str
    sign: int  # Whether its count is added or taken away.


def exact_slices(blocks: Iterable[str], holds: Callable[[str, str], bool]) -> Iterator[Slice]:
    """`holds` says whether there is a cut point between a left and a right text. Blocks with none are held.

    >>> blocks = ["It was the best of times, it was the ", "worst of times."]
    >>> for text, sign in exact_slices(blocks, lambda left, right: right.startswith(",")):
    ...     print(f"{sign:+} {text}")
    +1 It was the best of times, it was the
    -1 est of times, it was the
    +1 est of times, it was the worst of times.
    """
    held: list[str] = []
    tail = ""  # The end of what is held, which has not been searched.
    for block in filter(None, blocks):
        # The search waits for the next block, so that a text of one block needs none.
        if (start := _overlap_in(tail, holds)) is None:
            cut = max(len(tail) - 2 * SIDE_CHARS, 0)
            held.append(tail[:cut])
            tail = tail[cut:] + block
        else:
            end = start + 2 * SIDE_CHARS
            yield Slice("".join([*held, tail[:end]]), 1)
            yield Slice(tail[start:end], -1)
            held, tail = [], tail[start:] + block
    yield Slice("".join([*held, tail]), 1)


def shared_end(ids: Sequence[int], overlap: Sequence[int]) -> int:
    """How many ids a slice and the overlap after it both end with. That is at least all those after the cut point.

    To join the ids of two slices, drop that many from the end of the first, and the rest of the overlap's length from
    the start of the second.

    >>> shared_end([1, 5, 6, 7, 2], [1, 9, 7, 2])
    2
    """
    most = min(len(ids), len(overlap))
    return next((count for count in range(most) if ids[-1 - count] != overlap[-1 - count]), most)


def _overlap_in(text: str, holds: Callable[[str, str], bool]) -> int | None:
    """Where an overlap starts, near the end of the text."""
    first = max(len(text) - SEARCHED_CHARS, 0) + SIDE_CHARS + 1
    for found in islice(LIKELY_POINT.finditer(text, first), MOST_TRIES):
        left, right = text[found.start() - SIDE_CHARS : found.start()], text[found.start() :][:SIDE_CHARS]
        if len(left) == len(right) == SIDE_CHARS and not SURROGATE.search(left + right) and holds(left, right):
            return found.start() - SIDE_CHARS
    return None

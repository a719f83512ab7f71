"""The three models in their plainest form. They explain a split, and tests hold the kernels to them."""

from collections.abc import Callable
from itertools import pairwise
from operator import itemgetter

from tokenserve.base.frozen import frozen

NO_JOIN = (float("inf"), -1)


@frozen
class Merge:
    left: int
    right: int
    rank: int
    made: int


def merge(
    symbols: list[int], join: Callable[[tuple[int, int]], tuple[int, int] | None]
) -> tuple[list[int], list[Merge]]:
    """BPE: join the best-ranked neighbours until none join; the leftmost wins a tie. Quadratic.

    `join` gives a pair's rank and the id that it makes.

    >>> merge([7, 7, 7], {(7, 7): (0, 9)}.get)
    ([9, 7], [Merge(left=7, right=7, rank=0, made=9)])
    """
    ids, steps = list(symbols), []
    joins = [join(pair) or NO_JOIN for pair in pairwise(ids)]
    while (best := min(joins, key=itemgetter(0), default=NO_JOIN)) != NO_JOIN:
        at = joins.index(best)
        steps.append(Merge(ids[at], ids[at + 1], int(best[0]), best[1]))
        ids[at : at + 2] = [best[1]]
        start = max(at - 1, 0)
        joins[start : at + 2] = [join(pair) or NO_JOIN for pair in pairwise(ids[start : at + 2])]
    return ids, steps


def longest_matches(word: str, prefix: str, known: Callable[[str], bool]) -> tuple[list[str], str]:
    """WordPiece: the longest token at each point. Returns the matches, and the rest if one fails. Quadratic.

    >>> longest_matches("unfit", "##", {"u", "un", "##f", "##fit"}.__contains__)
    (['un', '##fit'], '')
    """
    matches: list[str] = []
    while word:
        mark = prefix if matches else ""
        size = next((size for size in range(len(word), 0, -1) if known(mark + word[:size])), 0)
        if not size:
            break
        matches.append(mark + word[:size])
        word = word[size:]
    return matches, word


def best_splits(
    word: str,
    score_of: Callable[[str], float | None],
    unknown_score: float,
    count: int,
    longest: int,
    rounded: Callable[[float], float] = float,
) -> list[tuple[float, list[str]]]:
    """Unigram: the splits with the highest sums of scores, best first. O(length * longest * count).

    >>> best_splits("ab", {"a": -1.0, "b": -2.0, "ab": -4.0}.get, -14.0, 2, 2)
    [(-3.0, ['a', 'b']), (-4.0, ['ab'])]
    """
    # For each end, the best paths: their sum, their last piece's start, and which path they extend.
    paths: list[list[tuple[float, int, int]]] = [[(0.0, 0, 0)]]
    for end in range(1, len(word) + 1):
        found = []
        for start in range(max(0, end - max(longest, 1)), end):
            score = score_of(word[start:end])
            if score is None and end - start == 1:
                score = unknown_score
            if score is not None:
                found += [(rounded(path[0] + score), start, rank) for rank, path in enumerate(paths[start])]
        paths.append(sorted(found, key=lambda path: -path[0])[:count])

    def pieces(end: int, rank: int) -> list[str]:
        backwards = []
        while end:
            _, start, rank = paths[end][rank]
            backwards.append(word[start:end])
            end = start
        return backwards[::-1]

    return [(path[0], pieces(len(word), rank)) for rank, path in enumerate(paths[-1])]

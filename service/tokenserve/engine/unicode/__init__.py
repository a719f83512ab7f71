"""Unicode as the reference libraries see it. scripts/generate_unicode_tables.py writes the tables.

A set of characters is its edges: the sorted code points at which membership changes.
"""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import orjson

Edges = tuple[int, ...]

CODE_POINTS = 0x110000
EVERYTHING: Edges = (0, CODE_POINTS)

# In the order of the enum in kernels/normalize/graphemes.pxd, from 1. Later classes win where they overlap.
GRAPHEME_CLASSES = (
    *("Pictographic", "IndicConsonant", "CR", "LF", "Control", "Prepend", "Regional_Indicator"),
    *("L", "V", "T", "LV", "LVT", "SpacingMark", "Extend", "IndicExtend", "IndicLinker", "ZWJ"),
)


@cache
def table(name: str) -> dict[str, Any]:
    loaded: dict[str, Any] = orjson.loads(Path(__file__).with_name(f"{name}.json").read_bytes())
    return loaded


def named(name: str) -> Edges:
    return tuple(table("classes")[name])


@cache
def category(*names: str) -> Edges:
    """General categories, by one letter or two."""
    return union(*(edges for name, edges in table("categories").items() if name.startswith(names)))


def of_chars(chars: str) -> Edges:
    return union(*((ord(char), ord(char) + 1) for char in chars))


def ranges(edges: Iterable[int]) -> list[tuple[int, int]]:
    points = iter(edges)
    return list(zip(points, points, strict=True))


def union(*sets: Iterable[int]) -> Edges:
    """
    >>> union((1, 3), (2, 5), (7, 8))
    (1, 5, 7, 8)
    """
    edges: list[int] = []
    for start, stop in sorted(pair for members in sets for pair in ranges(members)):
        if edges and start <= edges[-1]:
            edges[-1] = max(edges[-1], stop)
        else:
            edges += [start, stop]
    return tuple(edges)


def complement(edges: Edges) -> Edges:
    return tuple(sorted(set(edges) ^ set(EVERYTHING)))


def intersection(first: Edges, second: Edges) -> Edges:
    return complement(union(complement(first), complement(second)))

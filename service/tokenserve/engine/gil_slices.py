"""Work on long sequences and texts, done a slice at a time so that other threads can run in between.

One call into C, such as `set(ids)` or `text.replace(...)`, holds the GIL until it ends, however long its input is.
"""

from array import array
from codecs import utf_8_decode
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from tokenserve.base.gil import offer_gil, slices_of
from tokenserve.base.text_buffer import concatenate

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

# A slice takes a few milliseconds at most. ITEMS is even, so that no slice of a flat array of pairs splits one.
ITEMS = 1 << 15
CHARS = 1 << 18


def sliced(items: Iterable[Item]) -> Iterator[Sequence[Item]]:
    """The items in order, in slices of at most ITEMS."""
    if isinstance(items, list | tuple | array):
        yield from slices_of(items, ITEMS)
    else:
        rest = iter(items)
        while portion := list(islice(rest, ITEMS)):
            yield portion
            offer_gil()


def map_distinct(compute: Callable[[Key], Item], keys: Sequence[Key]) -> list[Item]:
    """What `list(map(compute, keys))` gives, with one call for each distinct key.

    >>> map_distinct(str.upper, ["a", "b", "a"])
    ['A', 'B', 'A']
    """
    if len(keys) <= 1:
        return list(map(compute, keys))
    known: dict[Key, Item] = {}
    results: list[Item] = []
    for portion in sliced(keys):
        for key in set(portion).difference(known):
            known[key] = compute(key)
        results += map(known.__getitem__, portion)
    return results


def extend(target: "array[int]", values: "array[int]") -> None:
    """What `target += values` does."""
    if len(values) <= ITEMS:
        target += values
        return
    for portion in sliced(values):
        target.extend(portion)


def subarray(values: "array[int]", start: int, end: int) -> "array[int]":
    """What `values[start:end]` gives, for positions that are not negative."""
    end = min(end, len(values))
    part = values[start : min(start + ITEMS, end)]
    for at in range(start + ITEMS, end, ITEMS):
        offer_gil()
        part += values[at : min(at + ITEMS, end)]
    return part


def join(parts: list[str]) -> str:
    """What `"".join(parts)` gives."""
    return concatenate(parts if len(parts) <= ITEMS else ["".join(portion) for portion in sliced(parts)])


def substring(text: str, start: int, end: int) -> str:
    """What `text[start:end]` gives, for positions within the text."""
    if end - start <= CHARS or end - start == len(text):
        return text[start:end]
    return concatenate([text[at : min(at + CHARS, end)] for at in range(start, end, CHARS)])


def replace(text: str, replacements: Iterable[tuple[str, str]]) -> str:
    """What calling `text.replace(old, new)` for each pair in turn gives. No `old` may be empty."""
    parts: Iterable[str] = slices_of(text, CHARS)
    for old, new in replacements:
        parts = _replaced(parts, old, new)
    return concatenate(list(parts))


def _replaced(parts: Iterable[str], old: str, new: str) -> Iterator[str]:
    # A match can start in one part and end in the next, so the end of each part's unmatched tail waits for the next.
    waiting = ""
    for part in parts:
        *matched, tail = (waiting + part).split(old)
        certain = max(len(tail) - len(old) + 1, 0)
        waiting = tail[certain:]
        yield new.join([*matched, tail[:certain]])
    yield waiting


def decode_utf8(data: bytes | memoryview, errors: str) -> str:
    """What `str(data, "utf-8", errors)` gives, where `errors` is a handler that does not raise."""
    parts, at = [], 0
    while at < len(data):
        # A character that the slice cuts in two is left for the next slice.
        part, used = utf_8_decode(data[at : at + CHARS], errors, at + CHARS >= len(data))
        parts.append(part)
        at += used
        offer_gil()
    return concatenate(parts)

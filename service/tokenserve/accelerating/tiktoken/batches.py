"""The thread pool of tiktoken's batch methods.

They start threads for each call and make a task of each text, which takes longer than the engine needs for the text.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any, cast

import tiktoken

from tokenserve.accelerating.tiktoken.stand_in import stand_in_of

GROUP_CHARS = 64_000  # It takes the engine a few times as long as it takes to start a thread.


class GroupingExecutor(ThreadPoolExecutor):
    """For an accelerated encoding, it makes a task of each group of texts, and runs a lone group without a thread."""

    def map(self, fn: Callable[..., Any], *iterables: Iterable[Any], **options: Any) -> Iterator[Any]:
        if not _encodes_on_engine(fn):
            return super().map(fn, *iterables, **options)
        (texts,) = iterables
        groups = _groups(texts)
        if len(groups) == 1:
            return map(fn, groups[0])
        return chain.from_iterable(super().map(lambda group: list(map(fn, group)), groups))


def install() -> None:
    cast(Any, tiktoken.core).ThreadPoolExecutor = GroupingExecutor


def _encodes_on_engine(function: object) -> bool:
    """The batch methods pass a `functools.partial` of one of the encoding's methods."""
    method: Any = getattr(function, "func", None)
    if getattr(method, "__name__", None) not in ("encode", "encode_ordinary"):
        return False
    if stand_in := stand_in_of(getattr(method, "__self__", None)):
        stand_in.build_unless_building()
        return stand_in.engine_core is not None
    return False


def _groups(texts: Iterable[object]) -> list[list[object]]:
    groups: list[list[object]] = [[]]
    chars = 0
    for text in texts:
        if chars >= GROUP_CHARS:
            groups.append([])
            chars = 0
        groups[-1].append(text)
        chars += len(text) if isinstance(text, str) else 0
    return groups

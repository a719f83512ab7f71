"""Lets work that counts one chat several times, as fitting does, read each of its images only once."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, cast

T = TypeVar("T")

_known: ContextVar[dict[Hashable, Any]] = ContextVar("known_images")


@contextmanager
def images_read_once() -> Iterator[None]:
    """What is read is kept until the block ends, so it is bounded by one request."""
    token = _known.set({})
    try:
        yield
    finally:
        _known.reset(token)


def once(key: Hashable, read: Callable[[], T]) -> T:
    """Outside such a block it just reads.

    >>> with images_read_once():
    ...     once("a", lambda: 1), once("a", lambda: 2)
    (1, 1)
    """
    if (known := _known.get(None)) is None:
        return read()
    if key not in known:
        known[key] = read()
    return cast(T, known[key])

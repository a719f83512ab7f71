"""Shares the GIL between long work on threads and an event loop.

An event loop gives up the GIL at each system call, and must then wait behind every busy thread to get it back. With a
hundred connections to serve, those waits add up. So once the loop is late, the threads stand still until it catches up.
"""

from collections.abc import Iterable, Iterator, Sequence
from threading import Event, get_ident
from time import monotonic
from typing import Any, NamedTuple, TypeVar, cast

Item = TypeVar("Item")
Sliceable = TypeVar("Sliceable", bound=Sequence[Any])

# A loop that is later than this may be waiting for a lock that one of the threads holds.
LONGEST_PAUSE_SECONDS = 0.25


class _Heartbeat(NamedTuple):
    late_at: float
    thread: int
    has_come: Event


_expected: _Heartbeat | None = None


def offer_gil() -> None:
    """Any loop that may be long calls this every few milliseconds.

    It must stay plain Python, since compiled code holds the GIL until it returns or enters Python code.
    """
    if (heartbeat := _expected) and (late := monotonic() - heartbeat.late_at) > 0 and heartbeat.thread != get_ident():
        heartbeat.has_come.wait(LONGEST_PAUSE_SECONDS - late)


def offering_gil(items: Iterable[Item]) -> Iterator[Item]:
    """The same items, with the GIL offered after each."""
    for item in items:
        yield item
        offer_gil()


def slices_of(items: Sliceable, size: int) -> Iterator[Sliceable]:
    """A list, an array or a text, in slices, with the GIL offered after each.

    >>> list(slices_of("abcde", 2))
    ['ab', 'cd', 'e']
    """
    for start in range(0, len(items), size):
        yield cast(Sliceable, items[start : start + size])
        offer_gil()


def heartbeat(late_after: float | None) -> None:
    """The event loop's thread says that it has caught up, and in how many seconds it will be late again, if ever."""
    global _expected
    previous = _expected
    _expected = None if late_after is None else _Heartbeat(monotonic() + late_after, get_ident(), Event())
    if previous:
        previous.has_come.set()

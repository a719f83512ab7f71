"""Each connection takes a file descriptor. This raises the limit on those, and chooses who goes when they run short."""

import resource
from collections.abc import Collection
from contextlib import suppress
from operator import attrgetter
from typing import Protocol, TypeVar

from tokenserve.serving.runner.logs import warn_rate_limited

MAX_CONNECTIONS = 16_384
# The rest of the descriptors are for gRPC, Redis and reloads.
SPARE_DESCRIPTORS_ONE_IN = 4
# Connections are closed several at a time, since choosing them means looking at them all.
IDLE_DROPPED_ONE_IN, BUSY_DROPPED_ONE_IN = 16, 256


class Droppable(Protocol):
    active_at: float  # When bytes last moved on it.

    def is_new(self) -> bool: ...  # Whether it has yet to send anything.

    def is_idle(self) -> bool: ...

    def waits_for_client(self) -> bool: ...


C = TypeVar("C", bound=Droppable)


def raise_limit_on_files() -> None:
    """The usual soft limit of 1,024 is for programs that call select(), which we do not."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    # A kernel may refuse its own hard limit, as one that calls it unlimited does.
    for wanted in (hard, 2 * MAX_CONNECTIONS, MAX_CONNECTIONS // 2):
        if wanted == hard or wanted > soft:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                break


def connections_to_drop(connections: Collection[C], newest_descriptor: int) -> list[C]:
    """None while there is room. Otherwise those that have been idle longest or, if none is idle, silent longest."""
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    usable = limit - limit // SPARE_DESCRIPTORS_ONE_IN if limit >= 0 else 1 << 31
    are_too_many = len(connections) > min(usable, MAX_CONNECTIONS)
    # A new descriptor gets the lowest free number, which shows how many the whole process has in use.
    if not are_too_many and newest_descriptor < usable:
        return []
    by_age, batch = sorted(connections, key=attrgetter("active_at")), len(connections) // IDLE_DROPPED_ONE_IN + 1
    # The latest arrivals are only idle because their requests are on the way.
    dropped = [each for each in by_age[:-batch] if each.is_idle()]
    dropped += [each for each in by_age[-batch:] if each.is_idle() and not each.is_new()]
    if are_too_many and not dropped:
        dropped = [each for each in by_age if each.waits_for_client()]
        batch = len(connections) // BUSY_DROPPED_ONE_IN + 1
    bound = f"limit of {limit:,} open files (ulimit -Hn)"
    if len(connections) > MAX_CONNECTIONS:
        bound = f"limit of {MAX_CONNECTIONS:,} connections (each of --workers has its own)"
    warn_rate_limited(f"this worker is near its {bound}, so it closes connections, starting with the idle ones")
    return dropped[:batch]

"""How large and how slow a chat may be to render."""

from collections.abc import Iterator
from contextlib import contextmanager

from tokenserve.base.clock import Clock
from tokenserve.chat.kernels.meter import Meter
from tokenserve.errors import BodyTooComplex, LimitExceeded

MAX_SECONDS = 10
# The arguments of a tool call are JSON inside a string, where the limits on a request's JSON cannot see them.
MAX_ARGUMENT_VALUES = 1_000_000


class Limits(Meter):
    """The limits of one render. `clock` is the request's. Without one, time counts from the first check."""

    __slots__ = ("_clock",)

    def __init__(self, max_chars: int, clock: Clock | None) -> None:
        Meter.__init__(self, max_chars)
        self._clock = clock

    def check_time(self) -> None:
        if self._clock is None:
            self._clock = Clock()
        if self._clock.seconds() > MAX_SECONDS:
            raise LimitExceeded(f"the chat takes over {MAX_SECONDS} seconds to render", limit=MAX_SECONDS)


@contextmanager
def refusing_deep_nesting() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise BodyTooComplex("a schema or a tool call's arguments nest too deep") from None

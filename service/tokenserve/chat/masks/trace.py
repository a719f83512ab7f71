"""Notes, while a chat is rendered, which parts of its prompt the assistant wrote.

A format is a generator, so at each of its steps the length of what it has written is known. Nothing is searched for in
the prompt, where a user could have imitated it.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from tokenserve.base.fields import Json
from tokenserve.errors import InvalidField

Span = tuple[int, int]  # Of a prompt's characters. A segment that is an id counts as one.
Piece = TypeVar("Piece", bound=int | str)


def no_mask(reason: str, remedy: str | None = None) -> InvalidField:
    return InvalidField(f"the assistant's mask cannot be made: {reason}", remedy=remedy, param="messages")


class Trace:
    def __init__(self, messages: list[Json]) -> None:
        self.length = 0
        self.spans: list[Span] = []
        # For the index of each message of the assistant, whether it is trained on.
        self.trained = {
            at: "weight" not in message or _is_trained(message["weight"], at)
            for at, message in enumerate(messages)
            if message.get("role") == "assistant"
        }
        self._unwritten = iter(self.trained)

    def counted(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        """All of a format's output must pass through this."""
        for piece in pieces:
            self.length += len(piece) if isinstance(piece, str) else 1
            yield piece

    def turn(self, pieces: Iterable[Piece], messages: Sequence[int] = (), header: int = 0) -> Iterator[Piece]:
        """The pieces of the assistant's `messages`, by default its next one. They start with a `header` this long."""
        weights = {self.trained[at] for at in messages or [next(self._unwritten)]}
        if len(weights) > 1:
            raise no_mask("this format joins consecutive messages of the assistant, and their weights differ")
        start = self.length + header
        yield from pieces
        if True in weights:
            self.spans.append((start, self.length))


def counted(trace: Trace | None, pieces: Iterator[Piece]) -> Iterator[Piece]:
    return trace.counted(pieces) if trace else pieces


def assistant_turn(trace: Trace | None, pieces: Iterator[Piece], messages: Sequence[int] = ()) -> Iterator[Piece]:
    return trace.turn(pieces, messages) if trace else pieces


def _is_trained(weight: object, at: int) -> bool:
    if weight not in (0, 1, None):
        raise InvalidField("a message's weight should be 0 or 1", param=f"messages[{at}].weight")
    return weight != 0

"""One part of a text that has been split."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Chunk:
    """The slice of a text from `start` to `end`, and how many tokens it has on its own."""

    text: str
    start: int
    end: int
    count: int

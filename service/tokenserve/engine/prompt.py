"""What a chat format gives the engine: a sequence of segments, each tokenized on its own.

One string cannot say which of its special tokens are the format's and which were typed by a user. Segments can:
in `Prompt((3, PlainText("[INST] hi"), 4))`, the ids 3 and 4 are control tokens, and the user's `[INST]` stays text.
"""

from array import array
from dataclasses import dataclass


# Nothing changes this or a Prompt. They are not frozen only because a frozen one takes twice as long to make.
@dataclass(slots=True, unsafe_hash=True)
class ParsedText:
    """Text in which a special token's spelling becomes that token."""

    text: str


@dataclass(frozen=True, slots=True)
class PlainText:
    """Text that never yields a special token."""

    text: str


@dataclass(frozen=True, slots=True)
class LiteralText(PlainText):
    """Text that yields no added token at all, not even one that is not special, such as DeepSeek's <think>."""


@dataclass(frozen=True, slots=True)
class ExpandedText:
    """Text that has a marker for each image, and its ids once each marker has become as many as its image needs."""

    text: str
    ids: "array[int]"
    images: range  # From the first image's first id to the last image's last.


Segment = int | ParsedText | PlainText | ExpandedText


@dataclass(slots=True, unsafe_hash=True)
class Prompt:
    segments: tuple[Segment, ...]

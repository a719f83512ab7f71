"""Cuts text to a number of tokens.

A slice can tokenize differently from the same text in its context, so the whole text's tokens only
propose a cut, and every slice is counted again. A bounded number of tries keeps the work linear.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from tokenserve.base.budget import Budget
from tokenserve.engine import gil_slices
from tokenserve.errors import InvalidField

Keep = Literal["start", "end"]

# A slice can need fewer tokens alone than in context, so a few cuts past the limit are tried too.
TRIES_PAST_LIMIT = 4
SINGLE_STEPS = 16

# Where a chunk would rather end, and how full it must be to end there.
BREAKS = (
    (re.compile(r"\n[ \t\r]*\n"), 0.8),
    (re.compile(r"[.!?…][\"'”’)\]]{0,3}(?=\s)|[。！？]"), 0.82),
    (re.compile(r"\n"), 0.85),
    (re.compile(r"\S(?=\s)"), 0.5),
)
# A long stretch is searched for breaks in blocks, which overlap by this many characters.
SEARCH_BLOCK = 1 << 16
LONGEST_BREAK = 1 << 10


@dataclass(frozen=True, slots=True)
class Truncation:
    """The text that was kept, how many tokens it has, and whether any text was cut off."""

    text: str
    count: int
    truncated: bool


@dataclass(frozen=True, slots=True)
class Chunk:
    """The slice of a text from `start` to `end`, and how many tokens it has on its own."""

    text: str
    start: int
    end: int
    count: int


@dataclass(frozen=True, slots=True)
class TokenizedText:
    text: str
    starts: Sequence[int]  # Of each token, in characters.
    ends: Sequence[int]
    count: Callable[[str], int]  # With the post-processor's tokens, if they are wanted.
    budget: Budget


def truncate(source: TokenizedText, max_tokens: int, keep: Keep) -> Truncation:
    """`max_tokens` must hold the special tokens that are added."""
    text, total = source.text, len(source.starts)
    if (count := source.count(text)) <= max_tokens:
        return Truncation(text, count, False)
    added = source.count("")
    kept, tries = min(max_tokens - added + TRIES_PAST_LIMIT, total - 1), 0
    while kept > 0:
        source.budget.check_stopped()
        after = kept if keep == "start" else total - kept
        if source.ends[after - 1] <= source.starts[after]:
            start, end = (0, source.ends[after - 1]) if keep == "start" else (source.starts[after], len(text))
            part = gil_slices.substring(text, start, end)
            if (count := source.count(part)) <= max_tokens:
                return Truncation(part, count, True)
            tries += 1
            kept -= 2 ** max(tries - SINGLE_STEPS, 0)
        else:
            kept -= 1
    return Truncation("", added, True)


def check_chunk_size(max_tokens: int, overlap: int, added: int) -> None:
    """`added` is how many special tokens each chunk gets."""
    if (room := max_tokens - added) < 1:
        raise InvalidField(f"max_tokens must be more than the {added} special tokens added", param="max_tokens")
    if overlap >= room:
        raise InvalidField(f"overlap must be less than the {room:,} tokens that a chunk has for text", param="overlap")


def chunks(source: TokenizedText, max_tokens: int, overlap: int) -> Iterator[Chunk]:
    """The sizes must have passed `check_chunk_size`."""
    room = max_tokens - source.count("")
    start = done = 0
    while done < len(source.text):
        chunk = _next_chunk(source, start, done, max_tokens, room, overlap)
        if chunk is None and start == done:
            raise InvalidField(
                f"a chunk of {max_tokens} tokens cannot hold the character at {done:,}",
                remedy="raise max_tokens",
                param="max_tokens",
            )
        if chunk is None:
            # The overlap left no room for a character of several tokens, so it gives way.
            start = (start + done + 1) // 2
            continue
        yield chunk
        previous_start, start, done = start, chunk.end, chunk.end
        repeated = max(bisect_right(source.ends, done) - overlap, 0)
        if overlap and repeated < len(source.starts):
            start = min(max(source.starts[repeated], previous_start + 1), done)


def _next_chunk(source: TokenizedText, start: int, done: int, max_tokens: int, room: int, overlap: int) -> Chunk | None:
    """The chunk from `start` that reaches past `done`, if one fits."""
    text, first = source.text, bisect_right(source.ends, start)

    def after(tokens: float) -> int:
        index = first + int(tokens)
        return source.starts[index] if index < len(source.starts) else len(text)

    step = 1
    while True:
        end = max(after(room) if room > 0 else 0, done + 1)
        if end < len(text):
            for pattern, fullness in BREAKS:
                earliest = max(after(overlap + (room - overlap) * fullness) if room > overlap else end, done + 1)
                breaks = _last_breaks(source, pattern, max(earliest - 2, start), end + 1)
                if breaks := [point for point in breaks if earliest <= point <= end]:
                    end = breaks[-1]
                    break
        part = gil_slices.substring(text, start, end)
        if (count := source.count(part)) <= max_tokens:
            return Chunk(part, start, end, count)
        if end == done + 1:
            return None
        room, step = room - max(count - max_tokens, step), step * 2


def _last_breaks(source: TokenizedText, pattern: re.Pattern[str], start: int, end: int) -> list[int]:
    """Where the last two matches between `start` and `end` end. The very last may be too far on for the chunk."""
    points: list[int] = []
    while True:
        stop = min(start + SEARCH_BLOCK, end)
        points = (points + [match.end() for match in pattern.finditer(source.text, start, stop)])[-2:]
        if stop == end:
            return points
        source.budget.check_stopped()
        start = max([stop - LONGEST_BREAK, *points])

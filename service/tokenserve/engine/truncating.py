"""Cuts text to a number of tokens.

A slice can tokenize differently from the same text in its context, so the whole text's tokens only
propose a cut, and every slice is counted again. A bounded number of tries keeps the work linear.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from tokenserve.base.budget import Budget
from tokenserve.base.frozen import frozen
from tokenserve.engine import gil_slices

Keep = Literal["start", "end"]

# A slice can need fewer tokens alone than in context, so a few cuts past the limit are tried too.
TRIES_PAST_LIMIT = 4
SINGLE_STEPS = 16


@dataclass(frozen=True, slots=True)
class Truncation:
    """The text that was kept, how many tokens it has, and whether any text was cut off."""

    text: str
    count: int
    truncated: bool


@frozen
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
        source.budget.checkpoint()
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

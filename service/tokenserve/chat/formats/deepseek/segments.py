"""Turns the texts of a format into a prompt in which only the format's own markup yields added tokens."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from tokenserve.base.budget import Budget
from tokenserve.chat.formats.base import control_ids, refusing_deep_nesting
from tokenserve.chat.formats.deepseek.markup import Markup
from tokenserve.chat.kernels.output import gather
from tokenserve.chat.masks.trace import Trace, counted
from tokenserve.engine.prompt import LiteralText, Prompt, Segment
from tokenserve.formats.model_files import ModelFiles


class Segmenter:
    """Markup that the vocabulary has no token for is text, and is encoded together with the text around it."""

    def __init__(self, files: ModelFiles) -> None:
        self._ids = control_ids(files)
        self._split_markup: dict[str, list[int | str]] = {}  # A format has only a few texts of its own.

    def prompt(self, texts: Iterable[str], budget: Budget, trace: Trace | None) -> Prompt:
        with refusing_deep_nesting():
            pieces = gather(counted(trace, self._pieces(texts)), budget)
        segments: list[Segment] = []
        for kind, run in groupby(pieces, type):
            budget.tick()
            alike: list[Any] = list(run)
            segments += alike if kind is int else [LiteralText("".join(alike))]
        return Prompt(tuple(segments))

    def token_across(self, left: str, right: str) -> str | None:
        """An added token that starts in one text and ends in the next."""
        longer = (token for token in self._ids if len(token) > 1)
        return next((token for token in longer if token in left[1 - len(token) :] + right[: len(token) - 1]), None)

    def _pieces(self, texts: Iterable[str]) -> Iterator[int | str]:
        for text in texts:
            if type(text) is not Markup:
                yield text
                continue
            if text not in self._split_markup:
                self._split_markup[text] = self._split(str(text))
            yield from self._split_markup[text]

    def _split(self, text: str) -> list[int | str]:
        found = sorted((token for token in self._ids if token in text), key=len, reverse=True)
        pieces = re.split(f"({'|'.join(map(re.escape, found))})", text) if found else [text]
        return [self._ids.get(piece, piece) for piece in pieces if piece]

"""Puts each image's span of ids in the place of its marker in a prompt."""

from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tokenserve.base.budget import Budget
from tokenserve.chat.images.grids import Grid, TooNarrow
from tokenserve.chat.images.image import Image
from tokenserve.errors import InvalidField, UnsupportedContent

# Published settings give an image at most 16,384 ids. These bounds keep absurd ones from exhausting memory.
LONGEST_SPAN = 1 << 18
MOST_IMAGE_IDS = 1 << 24

Runs = list[tuple[int, int]]  # A span, as each id and how many times it is repeated.


class ImageSpan(NamedTuple):
    offset: int
    length: int
    is_embed: list[bool] | None  # Which of its ids stand for the image itself. None if the family has no others.


@dataclass(frozen=True, slots=True)
class ImageFamily:
    marker_text: str  # What vLLM writes for an image when a template takes strings. For some models it is empty.
    marker: int
    grid: Callable[[int, int], Grid]  # From the width and the height.
    layout: Callable[[int, int], Runs]  # From the columns and the rows.
    embedded: int | None = None  # The id that stands for a part of the image, where a span has others too.

    def expand(
        self, ids: "array[int]", images: Sequence[Image], budget: Budget
    ) -> tuple["array[int]", list[ImageSpan]]:
        """The first markers are replaced, whoever wrote them. Those that are left over stay as they are."""
        expanded, *rest = self._split(ids, len(images), budget)
        if len(rest) < len(images):
            cause = f"the chat has {len(images)} images, but the model's template wrote a marker for {len(rest)}"
            raise InvalidField(cause, remedy="move the images to a user's message", param="messages")
        spans, total = [], 0
        for image, following in zip(images, rest, strict=True):
            budget.tick()
            runs = self._runs(image)
            total += (length := sum(count for _, count in runs))
            if total > MOST_IMAGE_IDS:
                cause = f"the chat's images come to over {MOST_IMAGE_IDS:,} tokens"
                raise InvalidField(cause, remedy="send fewer or smaller images", param=image.param)
            budget.allow(total)
            spans.append(ImageSpan(len(expanded), length, self._is_embed(runs)))
            for id, count in runs:
                expanded += array(ids.typecode, (id,)) * count
            expanded += following
        return expanded, spans

    def _split(self, ids: "array[int]", most: int, budget: Budget) -> list["array[int]"]:
        return _split_at(ids, (self.marker,), most, budget)

    def _runs(self, image: Image) -> Runs:
        size = f"{image.width}x{image.height}"
        try:
            columns, rows = self.grid(image.width, image.height)
        except TooNarrow as error:
            raise InvalidField(f"this model cannot take an image of {size}: {error}", param=image.param) from None
        runs = self.layout(columns, rows) if columns * rows <= LONGEST_SPAN else []
        if not 0 < sum(count for _, count in runs) <= LONGEST_SPAN:
            cause = f"this model's settings give an image of {size} no tokens, or over {LONGEST_SPAN:,}"
            raise UnsupportedContent(cause, param=image.param)
        return runs

    def _is_embed(self, runs: Runs) -> list[bool] | None:
        if self.embedded is None:
            return None
        flags: list[bool] = []
        for id, count in runs:
            flags += [id == self.embedded] * count
        return flags


@dataclass(frozen=True, slots=True, kw_only=True)
class MergingNewlines(ImageFamily):
    """A span is two newlines, the marker and more. vLLM then merges neighbouring newlines, all through the prompt."""

    newlines: tuple[int, ...]  # The ids of one to four of them.

    def expand(
        self, ids: "array[int]", images: Sequence[Image], budget: Budget
    ) -> tuple["array[int]", list[ImageSpan]]:
        ids, spans = ImageFamily.expand(self, ids, images, budget)
        one, two, three, four = self.newlines
        for pair, merged in (((one, two), three), ((two, one), three), ((two, two), four)):
            ids, *rest = _split_at(ids, pair, len(ids), budget)
            for piece in rest:
                ids.append(merged)
                ids += piece
        moved, marker = [], -1
        for span in spans:
            marker = ids.index(self.marker, marker + 1)
            moved.append(span._replace(offset=marker - 1))
        return ids, moved


@dataclass(frozen=True, slots=True, kw_only=True)
class MarkedByText(ImageFamily):
    """The marker is ordinary text, which may merge with its neighbours. If it has, vLLM looks for it in the text."""

    encode: Callable[[str], Sequence[int]]
    decode: Callable[[Sequence[int]], str]
    ends: tuple[str, str]  # The special tokens that begin and end a span.

    def _split(self, ids: "array[int]", most: int, budget: Budget) -> list["array[int]"]:
        if len(pieces := _split_at(ids, tuple(self.encode(self.marker_text)), most, budget)) > most:
            return pieces
        start, end = self.ends
        pieces = []
        for index, text in enumerate(self.decode(ids).split(self.marker_text, most)):
            budget.tick()
            # Each piece is encoded beside the tokens that will be its neighbours.
            piece = self.encode(end + text + start)[1:-1] if index else self.encode(text + start)[:-1]
            pieces.append(array(ids.typecode, piece))
        return pieces


def _split_at(ids: "array[int]", separator: tuple[int, ...], most: int, budget: Budget) -> list["array[int]"]:
    """As str.split does."""
    pieces: list[array[int]] = []
    start = position = 0
    while len(pieces) < most:
        budget.tick()
        try:
            position = ids.index(separator[0], position)
        except ValueError:
            break
        if tuple(ids[position : position + len(separator)]) == separator:
            pieces.append(ids[start:position])
            start = position = position + len(separator)
        else:
            position += 1
    return [*pieces, ids[start:]]

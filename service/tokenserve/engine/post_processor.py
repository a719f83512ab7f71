"""The special tokens around one text or a pair, and how a pair shares a token limit."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass

from tokenserve.base.arguments import as_token_limit
from tokenserve.engine import gil_slices
from tokenserve.engine.ids import Ids
from tokenserve.errors import InvalidField


@dataclass(frozen=True, slots=True)
class TextSlot:
    index: int
    type_id: int = 0


@dataclass(frozen=True, slots=True)
class TokenSlot:
    id: int
    type_id: int = 0


Layout = tuple[TextSlot | TokenSlot, ...]


# Nothing changes one. It is not frozen only because making a frozen one takes as long as tokenizing a sentence.
@dataclass(slots=True)
class Encoding:
    """A text's `ids`, with their `offsets` if those were asked for, and with `type_ids` if the text is a pair.

    A single text has `type_ids` too if they are not all 0, as XLNet's are not.
    """

    ids: "array[int]"
    spans: "array[int] | None" = None  # Each token's start and end, in one flat array.
    type_ids: "array[int] | None" = None
    truncated: bool = False  # Whether max_tokens cut any token off.

    @property
    def offsets(self) -> list[tuple[int, int]] | None:
        """Each token's start and end in the text."""
        if self.spans is None:
            return None
        pairs: list[tuple[int, int]] = []
        for portion in gil_slices.sliced(self.spans):
            pairs += zip(portion[::2], portion[1::2], strict=True)
        return pairs

    def first(self, count: int) -> "Encoding":
        """The first `count` tokens, without type ids."""
        return self._between(*slice(count).indices(len(self.ids))[:2])

    def last(self, count: int) -> "Encoding":
        """The last `count` tokens, without type ids."""
        return self._between(max(len(self.ids) - int(count), 0), len(self.ids))

    def _between(self, start: int, end: int) -> "Encoding":
        spans = None if self.spans is None else gil_slices.subarray(self.spans, 2 * start, 2 * end)
        return Encoding(gil_slices.subarray(self.ids, start, end), spans)


@dataclass(frozen=True, slots=True)
class PostProcessor:
    single: Layout = (TextSlot(0),)
    pair: Layout = (TextSlot(0), TextSlot(1, type_id=1))
    trims: tuple[bool, ...] = ()  # For each pass that trims spaces off offsets: whether the first is spared.

    def layout(self, texts: int, add_special_tokens: bool) -> Layout:
        slots = self.single if texts == 1 else self.pair
        return slots if add_special_tokens else tuple(slot for slot in slots if isinstance(slot, TextSlot))


def surrounding(before: Sequence[int] = (), after: Sequence[int] = ()) -> PostProcessor:
    """The same tokens around each text."""

    def around(index: int) -> Layout:
        return (
            *(TokenSlot(id, index) for id in before),
            TextSlot(index, index),
            *(TokenSlot(id, index) for id in after),
        )

    return PostProcessor(around(0), around(0) + around(1))


def bert_post_processor(cls: int, sep: int) -> PostProcessor:
    first = (TokenSlot(cls), TextSlot(0), TokenSlot(sep))
    return PostProcessor(first, (*first, TextSlot(1, 1), TokenSlot(sep, 1)))


def roberta_post_processor(cls: int, sep: int, trims: tuple[bool, ...] = ()) -> PostProcessor:
    first = (TokenSlot(cls), TextSlot(0), TokenSlot(sep))
    return PostProcessor(first, (*first, TokenSlot(sep), TextSlot(1), TokenSlot(sep)), trims)


def added_count(layout: Layout) -> int:
    return sum(isinstance(slot, TokenSlot) for slot in layout)


def room_for_texts(layout: Layout, max_tokens: int) -> int:
    if (room := as_token_limit(max_tokens) - added_count(layout)) < 0:
        raise InvalidField(f"max_tokens must hold the {added_count(layout)} special tokens", param="max_tokens")
    return room


def has_type_ids(layout: Layout, texts: int) -> bool:
    return texts > 1 or any(slot.type_id for slot in layout)


def assemble(layout: Layout, texts: Sequence[Encoding], with_type_ids: bool = False) -> Encoding:
    ids, spans, type_ids = Ids("I"), array("I"), Ids("I")
    for slot in layout:
        if isinstance(slot, TextSlot):
            part = texts[slot.index]
            gil_slices.extend(ids, part.ids)
            if part.spans is not None:
                gil_slices.extend(spans, part.spans)
        else:
            ids.append(slot.id)
            spans.extend((0, 0))
        while with_type_ids and len(type_ids) < len(ids):
            type_ids += array("I", [slot.type_id]) * min(len(ids) - len(type_ids), gil_slices.ITEMS)
    return Encoding(ids, None if texts[0].spans is None else spans, type_ids if with_type_ids else None)


def longest_first(sizes: Sequence[int], limit: int) -> list[int]:
    """How many tokens each text keeps: the longer is cut first, and an odd token goes to it.

    >>> longest_first([3, 20], 10), longest_first([20, 8], 11)
    ([3, 7], [6, 5])
    """
    if len(sizes) == 1:
        return [limit]
    shorter = min(*sizes, limit // 2)
    return [limit - shorter, shorter] if sizes[0] > sizes[1] else [shorter, limit - shorter]

"""The special tokens around one text or a pair, and how a pair shares a token limit."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class TextSlot:
    index: int
    type_id: int = 0


@dataclass(frozen=True, slots=True)
class TokenSlot:
    id: int
    type_id: int = 0


Layout = tuple[TextSlot | TokenSlot, ...]


@dataclass(frozen=True, slots=True)
class Encoding:
    """A text's `ids`, with their `offsets` if those were asked for, and with `type_ids` if the text is a pair."""

    ids: "array[int]"
    spans: "array[int] | None" = None  # Each token's start and end, in one flat array.
    type_ids: "array[int] | None" = None

    @property
    def offsets(self) -> list[tuple[int, int]] | None:
        """Each token's start and end in the text."""
        return None if self.spans is None else list(zip(self.spans[::2], self.spans[1::2], strict=True))

    def first(self, count: int) -> "Encoding":
        """The first `count` tokens, without type ids."""
        return Encoding(self.ids[:count], None if self.spans is None else self.spans[: 2 * int(count)])

    def last(self, count: int) -> "Encoding":
        """The last `count` tokens, without type ids."""
        start = max(len(self.ids) - int(count), 0)
        return Encoding(self.ids[start:], None if self.spans is None else self.spans[2 * start :])


@dataclass(frozen=True, slots=True)
class Template:
    single: Layout = (TextSlot(0),)
    pair: Layout = (TextSlot(0), TextSlot(1, type_id=1))
    trims: tuple[bool, ...] = ()  # For each pass that trims spaces off offsets: whether the first is spared.

    def layout(self, texts: int, add_special_tokens: bool) -> Layout:
        slots = self.single if texts == 1 else self.pair
        return slots if add_special_tokens else tuple(slot for slot in slots if isinstance(slot, TextSlot))


def surrounding(before: Sequence[int] = (), after: Sequence[int] = ()) -> Template:
    """The same tokens around each text."""

    def around(index: int) -> Layout:
        return (
            *(TokenSlot(id, index) for id in before),
            TextSlot(index, index),
            *(TokenSlot(id, index) for id in after),
        )

    return Template(around(0), around(0) + around(1))


def bert_template(cls: int, sep: int) -> Template:
    first = (TokenSlot(cls), TextSlot(0), TokenSlot(sep))
    return Template(first, (*first, TextSlot(1, 1), TokenSlot(sep, 1)))


def roberta_template(cls: int, sep: int, trims: tuple[bool, ...] = ()) -> Template:
    first = (TokenSlot(cls), TextSlot(0), TokenSlot(sep))
    return Template(first, (*first, TokenSlot(sep), TextSlot(1), TokenSlot(sep)), trims)


def added_count(layout: Layout) -> int:
    return sum(isinstance(slot, TokenSlot) for slot in layout)


def assemble(layout: Layout, texts: Sequence[Encoding]) -> Encoding:
    ids, spans, type_ids = array("I"), array("I"), array("I")
    for slot in layout:
        part = texts[slot.index] if isinstance(slot, TextSlot) else Encoding(array("I", [slot.id]), array("I", [0, 0]))
        ids += part.ids
        if part.spans is not None:
            spans += part.spans
        if len(texts) > 1:
            type_ids += array("I", [slot.type_id]) * len(part.ids)
    return Encoding(ids, None if texts[0].spans is None else spans, type_ids if len(texts) > 1 else None)


def share_limit(sizes: Sequence[int], limit: int) -> list[int]:
    """How many tokens each text keeps: the longer is cut first, and an odd token goes to it.

    >>> share_limit([3, 20], 10), share_limit([20, 8], 11)
    ([3, 7], [6, 5])
    """
    if len(sizes) == 1:
        return [limit]
    shorter = min(*sizes, limit // 2)
    return [limit - shorter, shorter] if sizes[0] > sizes[1] else [shorter, limit - shorter]

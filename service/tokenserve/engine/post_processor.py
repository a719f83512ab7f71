"""The special tokens around one text or a pair, and how a pair shares a token limit."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, Literal

from tokenserve.base.arguments import as_token_limit
from tokenserve.base.frozen import frozen
from tokenserve.engine import gil_slices
from tokenserve.engine.ids import Ids
from tokenserve.errors import InvalidField

Strategy = Literal["longest_first", "only_first", "only_second"]

NONE = 0xFFFFFFFF  # In a flat array, the word and the text of a token that the post-processor or padding has added.


@frozen
class TextSlot:
    index: int
    type_id: int = 0


@frozen
class TokenSlot:
    id: int
    type_id: int = 0


Layout = tuple[TextSlot | TokenSlot, ...]

_type_id_of = attrgetter("type_id")


class _WithOrigin:
    """`origin`, if it is set, is a function and its arguments that give the same encoding with its word ids.

    It is no field of the dataclass, so that nothing compares, copies or pickles it.
    """

    __slots__ = ("origin",)
    origin: "tuple[Any, ...] | Encoding"  # Once it has been called, it is its result.

    def set_origin(self, origin: "tuple[Any, ...] | Encoding") -> None:
        self.origin = origin


# Nothing changes one. It is not frozen only because making a frozen one takes as long as tokenizing a sentence.
@dataclass(slots=True)
class Encoding(_WithOrigin):
    """A text's `ids`, with their `offsets` if those were asked for, and with `type_ids` if the text is a pair.

    A single text has `type_ids` too if they are not all 0, as XLNet's are not.

    `word_ids`, `sequence_ids` and `special_tokens_mask` of what `tokenize` gave are worked out when they are first
    read, unless the call asked for them. A batch's rows, a copy and a pickle have them only if it did, and else None.
    """

    ids: "array[int]"
    spans: "array[int] | None" = None  # Each token's start and end, in one flat array.
    type_ids: "array[int] | None" = None
    truncated: bool = False  # Whether max_tokens cut any token off.
    # These two flat arrays are there only if they were asked for. They have NONE where the lists have None.
    word_numbers: "array[int] | None" = field(default=None, repr=False)
    sequence_numbers: "array[int] | None" = field(default=None, repr=False)
    windows: "list[Encoding] | None" = field(default=None, repr=False)  # The overflow, if it was asked for.
    # Only from `tokenize_chat`: 1 for each token that the assistant writes, and 0 for the others.
    assistant_mask: "array[int] | None" = field(default=None, repr=False)

    @property
    def offsets(self) -> list[tuple[int, int]] | None:
        """Each token's start and end in the text."""
        if self.spans is None:
            return None
        pairs: list[tuple[int, int]] = []
        for portion in gil_slices.sliced(self.spans):
            pairs += zip(portion[::2], portion[1::2], strict=True)
        return pairs

    @property
    def overflowing(self) -> "list[Encoding]":
        """What max_tokens cut off, as further encodings. It is empty unless a `stride` was given."""
        return self.windows or []

    @property
    def word_ids(self) -> list[int | None] | None:
        """The index of each token's word in its own text, or None for a token that add_special_tokens added."""
        return _with_nones((self.detailed() if self.word_numbers is None else self).word_numbers)

    @property
    def sequence_ids(self) -> list[int | None] | None:
        """For each token, 0 if it is the first text's, 1 if it is the second's, and otherwise None."""
        return _with_nones((self.detailed() if self.sequence_numbers is None else self).sequence_numbers)

    @property
    def special_tokens_mask(self) -> list[int] | None:
        """1 for each token that add_special_tokens added, and 0 for those of the texts, special or not."""
        flags = (self.detailed() if self.sequence_numbers is None else self).special_flags()
        return None if flags is None else flags.tolist()

    def special_flags(self) -> "array[int] | None":
        """`special_tokens_mask` as a flat array, if it was asked for."""
        if self.sequence_numbers is None:
            return None
        flags = array("I")
        for portion in gil_slices.sliced(self.sequence_numbers):
            flags.extend(map(NONE.__eq__, portion))
        return flags

    def first(self, count: int) -> "Encoding":
        """The first `count` tokens, without type ids."""
        return self._between(*slice(count).indices(len(self.ids))[:2])

    def last(self, count: int) -> "Encoding":
        """The last `count` tokens, without type ids."""
        return self._between(max(len(self.ids) - int(count), 0), len(self.ids))

    def _between(self, start: int, end: int) -> "Encoding":
        spans = None if self.spans is None else gil_slices.subarray(self.spans, 2 * start, 2 * end)
        return Encoding(gil_slices.subarray(self.ids, start, end), spans)

    def detailed(self) -> "Encoding":
        """The same encoding with both flat arrays if it has an origin, and otherwise itself."""
        origin = getattr(self, "origin", self)
        if isinstance(origin, Encoding):
            return origin
        detailed: Encoding = origin[0](*origin[1:])
        self.set_origin(detailed)
        return detailed

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        return None, {each.name: getattr(self, each.name) for each in fields(self)}

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        Encoding.__init__(self, **state[1])


def _with_nones(numbers: "array[int] | None") -> list[int | None] | None:
    return None if numbers is None else [None if number == NONE else number for number in numbers]


@frozen
class PostProcessor:
    single: Layout = (TextSlot(0),)
    pair: Layout = (TextSlot(0), TextSlot(1, type_id=1))
    trims: tuple[bool, ...] = ()  # For each pass that trims spaces off offsets: whether the first is spared.
    # tokenizers' templates leave a text's overflow with the text's index as its type id. RoBERTa's processor does too,
    # unless it adds its tokens.
    types_overflow: bool = False

    def layout(self, texts: int, add_special_tokens: bool) -> Layout:
        slots = self.single if texts == 1 else self.pair
        if add_special_tokens or (len(slots) == 1 and type(slots[0]) is TextSlot):
            return slots
        return tuple([slot for slot in slots if isinstance(slot, TextSlot)])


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
    return PostProcessor(first, (*first, TokenSlot(sep), TextSlot(1), TokenSlot(sep)), trims, types_overflow=True)


def added_count(layout: Layout) -> int:
    return list(map(type, layout)).count(TokenSlot)


def room_for_texts(layout: Layout, max_tokens: int) -> int:
    if (room := as_token_limit(max_tokens) - added_count(layout)) < 0:
        raise InvalidField(f"max_tokens must hold the {added_count(layout)} special tokens", param="max_tokens")
    return room


def has_type_ids(layout: Layout, texts: int) -> bool:
    return texts > 1 or any(map(_type_id_of, layout))


def ids_around(layout: Layout) -> "tuple[array[int], array[int]] | None":
    """The ids before one text and after it, or None if the layout does more than add those.

    >>> ids_around(bert_post_processor(101, 102).single)
    (array('I', [101]), array('I', [102]))
    """
    if has_type_ids(layout, 1) or len(layout) - added_count(layout) != 1:
        return None
    ids, place = array("I", [slot.id for slot in layout if isinstance(slot, TokenSlot)]), layout.index(TextSlot(0))
    return ids[:place], ids[place:]


def assemble(layout: Layout, text: Encoding) -> Encoding:
    """One text's ids and offsets, with the layout's tokens around them."""
    ids, spans = Ids("I"), array("I")
    for slot in layout:
        if isinstance(slot, TextSlot):
            gil_slices.extend(ids, text.ids)
            if text.spans is not None:
                gil_slices.extend(spans, text.spans)
        else:
            ids.append(slot.id)
            spans.extend((0, 0))
    return Encoding(ids, None if text.spans is None else spans)


def kept_of_first(sizes: Sequence[int], room: int, strategy: Strategy) -> int:
    """How many tokens the first text keeps, where the strategy can fit the texts into the room.

    >>> [kept_of_first([8, 6], 10, strategy) for strategy in ("longest_first", "only_first", "only_second")]
    [5, 4, 8]
    """
    if strategy == "longest_first" or not room:
        return min(sizes[0], longest_first(sizes, room)[0])
    return min(sizes[0], room - sum(sizes[1:])) if strategy == "only_first" else sizes[0]


def longest_first(sizes: Sequence[int], limit: int) -> list[int]:
    """How many tokens each text keeps: the longer is cut first, and an odd token goes to it.

    >>> longest_first([3, 20], 10), longest_first([20, 8], 11)
    ([3, 7], [6, 5])
    """
    if len(sizes) == 1:
        return [limit]
    shorter = min(*sizes, limit // 2)
    return [limit - shorter, shorter] if sizes[0] > sizes[1] else [shorter, limit - shorter]

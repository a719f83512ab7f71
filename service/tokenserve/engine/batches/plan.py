"""A call's options, checked once, and the one path that takes rows of texts through the kernels under them."""

from collections.abc import Sequence
from operator import index as as_integer
from typing import Any, Literal

from tokenserve.base.arguments import as_text
from tokenserve.base.budget import Budget
from tokenserve.engine import Encoder
from tokenserve.engine.batches.batch import Part
from tokenserve.engine.batches.padding import Side
from tokenserve.engine.kernels.batch.assembling import STRATEGIES, Assembler
from tokenserve.engine.kernels.batch.columns import Rows, rows_of
from tokenserve.engine.kernels.batch.encoding import Tokens, encode_rows, null_flags
from tokenserve.engine.kernels.offsets import UNITS
from tokenserve.engine.post_processor import (
    PostProcessor,
    Strategy,
    TextSlot,
    added_count,
    has_type_ids,
    room_for_texts,
)
from tokenserve.engine.sampling import Sample
from tokenserve.engine.special_tokens import ParseSpecial, chosen_special_tokens
from tokenserve.errors import InvalidField, TokenserveError

Unit = Literal["char", "byte", "utf16"]

SIDES = ("right", "left")
PARAMS = ("texts", "text_pairs")


class Plan:
    """The options are those of `Tokenizer.tokenize`. It never changes, so it may be kept, and threads may share it.

    If `type_ids` is None, there are type ids where they are not all 0, and for pairs.

    >>> import tokenserve
    >>> compiled = tokenserve.load("gpt2").compiled
    >>> part = Plan(compiled.pipeline.post_processor, max_tokens=2, stride=1).encode(compiled.encoder, ["a b c", "d"])
    >>> part.ids.tolist(), part.offsets.tolist(), part.samples.tolist()
    ([64, 275, 275, 269, 67], [0, 2, 4, 5], [0, 0, 1])
    """

    def __init__(
        self,
        post_processor: PostProcessor,
        pairs: bool = False,
        add_special_tokens: bool = False,
        parse_special_tokens: ParseSpecial = False,
        offsets: Unit | None = None,
        max_tokens: int | None = None,
        truncation: Strategy = "longest_first",
        truncation_side: Side = "right",
        stride: int | None = None,
        word_ids: bool = False,
        sequence_ids: bool = False,
        type_ids: bool | None = False,
        is_split_into_words: bool = False,
    ) -> None:
        if (
            truncation not in STRATEGIES
            or truncation_side not in SIDES
            or (offsets is not None and offsets not in UNITS)
        ):
            check_choice("truncation_side", truncation_side, SIDES)
            check_choice("truncation", truncation, STRATEGIES)
            check_choice("offsets", offsets, UNITS)
        texts = 2 if pairs else 1
        layout = post_processor.layout(texts, add_special_tokens)
        self.room = room = None if max_tokens is None else room_for_texts(layout, max_tokens)
        self.stride = None if stride is None else _checked_stride(stride, max_tokens, post_processor)
        self.truncation, self.truncation_side = truncation, truncation_side
        self.parse_special = parse_special_tokens is True or chosen_special_tokens(parse_special_tokens)
        self.unit = offsets if offsets is None or type(offsets) is str else as_text(offsets)
        self.trims, self.is_split = post_processor.trims, is_split_into_words
        self.has_word_ids, self.has_sequence_ids = word_ids, sequence_ids
        self.has_type_ids = has_type_ids(layout, texts) if type_ids is None else type_ids
        keeps_all = room is None and stride is None and not pairs and len(layout) == 1 and type(layout[0]) is TextSlot
        if keeps_all and not (self.has_type_ids or sequence_ids or (offsets and True in self.trims)):
            self._assembler = None
        else:
            retypes_windows = not (post_processor.types_overflow and add_special_tokens)
            keeps_end = truncation_side == "left"
            self._assembler = Assembler(
                layout,
                texts,
                room,
                truncation,
                keeps_end,
                self.stride,
                retypes_windows,
                self.has_type_ids,
                sequence_ids,
            )

    def encode(
        self, encoder: Encoder, texts: list[Any], text_pairs: list[Any] | None = None, budget: Budget | None = None
    ) -> Part:
        """A whole list, on the calling thread."""
        sides = [rows_of(texts, "texts", self.is_split)]
        if text_pairs is not None:
            check_pairs(len(texts), len(text_pairs))
            sides.append(rows_of(text_pairs, "text_pairs", self.is_split))
        return self.encode_group(encoder, sides, (None, None), budget, 0)

    def encode_group(
        self, encoder: Encoder, sides: list[Rows], samples: Sequence[Sample | None], budget: Budget | None, start: int
    ) -> Part:
        """Some rows' first texts, and their second if they have any. An error counts the rows from `start`."""
        encoded: list[Tokens] = []
        try:
            for at, rows in enumerate(sides):
                encoded.append(self.tokens(encoder, rows, self.parse_special, samples[at], budget))
            return self.assemble(encoded, _nulls_of(sides), budget)
        except InvalidField as error:
            raise naming_the_row(error, PARAMS[len(encoded) % len(sides)], start) from None

    def tokens(
        self, encoder: Encoder, rows: Rows, parse_special: ParseSpecial, sample: Sample | None, budget: Budget | None
    ) -> Tokens:
        return encode_rows(encoder, rows, parse_special, budget, sample, self.unit, self.trims, self.has_word_ids)

    def assemble(self, encoded: list[Tokens], nulls: bytearray, budget: Budget | None) -> Part:
        if self._assembler is not None:
            return Part(*self._assembler.assemble(encoded, nulls, budget))
        (tokens,) = encoded
        return Part(tokens.ids, tokens.offsets, nulls, None, None, tokens.spans, tokens.word_ids)


def naming_the_row(error: InvalidField, param: str, start: int) -> TokenserveError:
    """Says which of a column's rows a kernel has refused."""
    return error.prefixed(f"{param}[{start + vars(error).pop('row', 0)}]: ")


def check_choice(param: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InvalidField(f"{param} must be one of {', '.join(choices)}", param=param)


def check_pairs(texts: int, text_pairs: int) -> None:
    if texts != text_pairs:
        raise InvalidField("text_pairs needs one text for each of texts", param="text_pairs")


def _checked_stride(stride: int, max_tokens: int | None, post_processor: PostProcessor) -> int:
    """tokenizers has this limit for any text. One that is cut may have a lower one, which the kernel checks."""
    if stride < 0:
        raise InvalidField("stride cannot be negative", param="stride")
    if max_tokens is not None and 0 <= (most := max_tokens - added_count(post_processor.single)) < stride:
        cause = f"stride is over {most:,}, which is max_tokens less the model's special tokens"
        raise InvalidField(cause, remedy="lower it, or raise max_tokens", param="stride")
    return as_integer(stride)


def _nulls_of(sides: list[Rows]) -> bytearray:
    """A pair is null if either of its texts is."""
    nulls = null_flags(sides[0])
    if len(sides) == 2 and 1 in (others := null_flags(sides[1])):
        return bytearray(map(max, nulls, others))
    return nulls

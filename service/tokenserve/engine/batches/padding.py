"""What rows are padded with, on which side, and to what length."""

from array import array
from dataclasses import replace
from operator import index as as_integer
from typing import Literal

from tokenserve.base.frozen import frozen
from tokenserve.engine.kernels.tables.vocabulary import MAX_IDS
from tokenserve.engine.post_processor import NONE, Encoding
from tokenserve.errors import InvalidField

Side = Literal["right", "left"]


@frozen
class Padding:
    id: int | None = None
    side: Side = "right"
    type_id: int = 0
    # Whether the model takes these two inputs beside the ids.
    has_mask: bool = True
    has_type_ids: bool = True

    def overridden(self, id: int | None, side: Side | None = None) -> "Padding":
        """With the caller's choices over the model's. The result has an id."""
        chosen = replace(self, id=self.id if id is None else as_integer(id), side=side or self.side)
        if chosen.id is None:
            remedy = "give pad_id, such as the id of its end-of-text token"
            raise InvalidField("this model has no pad token", remedy=remedy, param="pad_id")
        if not 0 <= chosen.id < MAX_IDS:
            raise InvalidField(f"pad_id must be from 0 to {MAX_IDS - 1:,}", param="pad_id")
        if chosen.side not in ("right", "left"):
            raise InvalidField("side must be right or left", param="side")
        return chosen

    @staticmethod
    def width(longest: int, length: int | None, multiple_of: int | None) -> int:
        """
        >>> Padding.width(5, None, 8), Padding.width(5, 9, None)
        (8, 9)
        """
        width, step = longest if length is None else as_integer(length), 1 if multiple_of is None else multiple_of
        if as_integer(step) < 1:
            raise InvalidField("multiple_of must be at least 1", param="multiple_of")
        if width < longest:
            cause = f"a row has {longest:,} tokens, and the length is {width:,}"
            raise InvalidField(cause, remedy="truncate the rows with encode_batch's max_tokens", param="length")
        return -(-width // step) * step

    def pad(self, encoding: Encoding, width: int) -> tuple[Encoding, "array[int]"]:
        """One row at this width, and its attention mask. A pad token's offsets are (0, 0), and it has no word."""
        assert self.id is not None
        missing = width - len(encoding.ids)

        def filled(values: "array[int]", *filler: int) -> "array[int]":
            pads = array("I", filler) * missing
            return values + pads if self.side == "right" else pads + values

        spans = None if encoding.spans is None else filled(encoding.spans, 0, 0)
        type_ids = (
            None if encoding.type_ids is None or not self.has_type_ids else filled(encoding.type_ids, self.type_id)
        )
        mask = filled(array("I", [1]) * len(encoding.ids), 0)
        words, sequences = (
            None if numbers is None else filled(numbers, NONE)
            for numbers in (encoding.word_numbers, encoding.sequence_numbers)
        )
        padded = Encoding(filled(encoding.ids, self.id), spans, type_ids, encoding.truncated, words, sequences)
        if encoding.assistant_mask is not None:
            padded.assistant_mask = filled(encoding.assistant_mask, 0)
        return padded, mask

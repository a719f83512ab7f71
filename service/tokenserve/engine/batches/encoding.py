"""Turns one group of a batch's rows into a part of its result."""

import sys
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate

from tokenserve.base.budget import Budget
from tokenserve.engine import Encoder
from tokenserve.engine.batches.batch import Part
from tokenserve.engine.batches.padding import Side
from tokenserve.engine.batches.texts import Texts
from tokenserve.engine.ids import Ids
from tokenserve.engine.kernels.batch.assembling import TOKEN_SOURCE, assemble_rows
from tokenserve.engine.kernels.batch.columns import Rows
from tokenserve.engine.kernels.batch.encoding import encode_rows, null_flags
from tokenserve.engine.post_processor import Encoding, Layout, TextSlot, has_type_ids
from tokenserve.errors import InvalidField

# A group's rows from the column of texts and, if there is one, from the column of second texts.
Sides = Sequence[tuple[Texts, Rows]]


def encoded_part(
    encoder: Encoder,
    start: int,
    sides: Sides,
    layout: Layout,
    room: int | None,
    truncation_side: Side,
    parse: bool,
    budget: Budget | None,
) -> Part:
    """`room` is the most tokens that a row's texts may keep."""
    encoded = []
    for texts, rows in sides:
        with naming_the_row(texts, start):
            encoded.append(encode_rows(encoder, rows, parse, budget))
    nulls = _nulls_of(sides)
    if len(sides) == 1 and layout == (TextSlot(0),) and room is None:
        return Part(*encoded[0], nulls)
    slots = [
        number
        for slot in layout
        for number in ((slot.index, 0) if isinstance(slot, TextSlot) else (TOKEN_SOURCE, slot.id)) + (slot.type_id,)
    ]
    room = sys.maxsize if room is None else min(room, sys.maxsize)
    ids, offsets, type_ids, truncated = assemble_rows(
        slots, encoded, nulls, room, truncation_side == "left", has_type_ids(layout, len(sides))
    )
    return Part(ids, offsets, nulls, truncated, type_ids)


def tokenized_part(
    start: int, sides: Sides, tokenize: Callable[..., Encoding], has_offsets: bool, with_type_ids: bool
) -> Part:
    """Row by row, for offsets and random splits. `tokenize` is given a row's index and its texts."""
    part = Part(Ids("I"), array("I"), _nulls_of(sides), bytearray())
    part.type_ids, part.spans = Ids("I") if with_type_ids else None, array("I") if has_offsets else None
    try:
        rows = list(zip(*(rows.strings() for _, rows in sides), strict=True))
    except UnicodeDecodeError:
        raise InvalidField("a text is not valid UTF-8", param=sides[0][0].param) from None
    found = [Encoding(Ids("I")) if None in row else tokenize(index, *row) for index, row in enumerate(rows, start)]
    part.offsets.extend(accumulate((len(encoding.ids) for encoding in found), initial=0))
    part.truncated = bytearray(encoding.truncated for encoding in found)
    for encoding in found:
        for whole, own in ((part.ids, encoding.ids), (part.type_ids, encoding.type_ids), (part.spans, encoding.spans)):
            if whole is not None and own is not None:
                whole.extend(own)
    return part


@contextmanager
def naming_the_row(texts: Texts, start: int) -> Iterator[None]:
    """Says which of a column's rows a kernel has refused."""
    try:
        yield
    except InvalidField as error:
        raise error.prefixed(f"{texts.param}[{start + vars(error).pop('row')}]: ") from None


def _nulls_of(sides: Sides) -> bytearray:
    """A pair is null if either of its texts is."""
    first, *others = (null_flags(rows) for _, rows in sides)
    return bytearray(map(max, first, *others)) if any(1 in flags for flags in others) else first

"""Encoded documents on their way to a file."""

from array import array
from typing import NamedTuple

from tokenserve.datasets.packing import pack
from tokenserve.engine.batches.batch import Part


class Documents(NamedTuple):
    """Whole documents with their ids end to end, or else a stretch of one long document."""

    ids: memoryview  # Its items have the size that the file's have.
    lengths: memoryview  # Of uint32.
    nulls: int = 0  # How many null cells were left out.
    assistant_mask: bytes | None = None
    goes_on: bool = False  # There is one length, and the document continues in the next Documents.

    @classmethod
    def of(cls, part: Part, end_id: int | None, id_bytes: int) -> "Documents":
        """`end_id` is put after each document, unless it is None."""
        ids, lengths = pack(part.ids, part.offsets, part.nulls, end_id, id_bytes)
        view = memoryview(ids).cast("H") if id_bytes == 2 else memoryview(ids).cast("I")
        return cls(view, memoryview(lengths).cast("I"), part.nulls.count(1), _mask_of(part, end_id is not None))

    @classmethod
    def stretch(cls, ids: memoryview, goes_on: bool) -> "Documents":
        return cls(ids, memoryview(array("I", [len(ids)])), goes_on=goes_on)


def _mask_of(part: Part, has_end: bool) -> bytes | None:
    """An end that we append is not the assistant's."""
    if (mask := part.assistant_mask) is None:
        return None
    end = b"\0" if has_end else b""
    rows = (row for row, is_null in enumerate(part.nulls) if not is_null)
    return b"".join(mask[part.offsets[row] : part.offsets[row + 1]] + end for row in rows)

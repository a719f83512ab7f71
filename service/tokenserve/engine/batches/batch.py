"""The ids of many texts, and the forms that they can be taken out in."""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from operator import index as as_integer
from typing import Any, overload

from tokenserve.base.extras import from_extra
from tokenserve.engine.batches.padding import Padding, Side
from tokenserve.engine.kernels.batch.assembling import uint32_slice
from tokenserve.engine.post_processor import Encoding


@dataclass(slots=True)
class Part:
    """Some rows of a batch, with their ids end to end. Row i has those from offsets[i] to offsets[i + 1]."""

    ids: "array[int]"
    offsets: "array[int]"
    nulls: bytearray  # A byte for each row, as `truncated` has.
    truncated: bytearray | None = None
    type_ids: "array[int] | None" = None
    spans: "array[int] | None" = None

    def encoding(self, row: int) -> Encoding | None:
        if self.nulls[row]:
            return None
        start, end = self.offsets[row], self.offsets[row + 1]
        spans = None if self.spans is None else uint32_slice(self.spans, 2 * start, 2 * end)
        type_ids = None if self.type_ids is None else uint32_slice(self.type_ids, start, end)
        return Encoding(
            uint32_slice(self.ids, start, end), spans, type_ids, bool(self.truncated and self.truncated[row])
        )


# It is not declared a Sequence, because polars would then store its rows as opaque objects.
class Batch:
    """What `encode_batch` gives: for each text its ids, as `encode` would give them, or None for a null.

    >>> import tokenserve
    >>> batch = tokenserve.load("gpt2").encode_batch(["hello world", None, "hi"])
    >>> len(batch), batch[2], batch.tolist()
    (3, array('I', [5303]), [[31373, 995], None, [5303]])
    """

    def __init__(self, parts: list[Part], has_type_ids: bool, padding: Padding) -> None:
        self._parts, self._has_type_ids, self._padding = parts, has_type_ids, padding
        self._starts = [0, *accumulate(len(part.nulls) for part in parts)]

    def __len__(self) -> int:
        return self._starts[-1]

    @overload
    def __getitem__(self, index: int) -> "array[int] | None": ...
    @overload
    def __getitem__(self, index: slice) -> "list[array[int] | None]": ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        return encoding.ids if (encoding := self.encoding(index)) else None

    def __iter__(self) -> Iterator["array[int] | None"]:
        return (encoding.ids if encoding else None for encoding in self.encodings())

    def __repr__(self) -> str:
        return f"<tokenserve.Batch of {len(self):,} rows and {sum(len(part.ids) for part in self._parts):,} tokens>"

    def encoding(self, index: int) -> Encoding | None:
        """A row as `tokenize` would give it, with its type ids, its offsets and whether it was truncated."""
        if not -len(self) <= as_integer(index) < len(self):
            raise IndexError(f"the batch has {len(self):,} rows, and no row {index}")
        row = as_integer(index) % len(self)
        part = bisect_right(self._starts, row) - 1
        return self._parts[part].encoding(row - self._starts[part])

    def encodings(self) -> Iterator[Encoding | None]:
        """Each row, as `encoding` gives it."""
        return (part.encoding(row) for part in self._parts for row in range(len(part.nulls)))

    def tolist(self) -> list[list[int] | None]:
        """Plain lists, which every library and `json.dumps` can take."""
        rows: list[list[int] | None] = []
        for part in self._parts:
            ids, places = part.ids.tolist(), zip(pairwise(part.offsets), part.nulls, strict=True)
            rows += [None if is_null else ids[start:end] for (start, end), is_null in places]
        return rows

    def to_arrow(self) -> Any:
        """A `pyarrow.ChunkedArray` of lists of uint32, which shares the batch's memory."""
        pyarrow = from_extra("pyarrow", extra="data", feature="to_arrow")

        def array_of(kind: Any, values: Any) -> Any:
            return pyarrow.Array.from_buffers(kind, len(values), [None, pyarrow.py_buffer(values)])

        def lists_of(part: Part) -> Any:
            mask = array_of(pyarrow.uint8(), part.nulls).cast("bool") if 1 in part.nulls else None
            offsets, ids = array_of(pyarrow.int32(), part.offsets), array_of(pyarrow.uint32(), part.ids)
            return pyarrow.ListArray.from_arrays(offsets, ids, mask=mask)

        return pyarrow.chunked_array(list(map(lists_of, self._parts)), pyarrow.list_(pyarrow.uint32()))

    def __arrow_array__(self, type: Any = None) -> Any:
        return self.to_arrow() if type is None else self.to_arrow().cast(type)

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def padded(
        self,
        length: int | None = None,
        *,
        multiple_of: int | None = None,
        side: Side | None = None,
        pad_id: int | None = None,
    ) -> dict[str, Any]:
        """`input_ids`, `attention_mask` and, for pairs, `token_type_ids`, as NumPy matrices of int64.

        As in transformers, an input that is not among the model's `model_input_names` is left out.

        Rows are padded to `length`, or to the longest, and then up to a `multiple_of`. The `side` and the `pad_id` are
        the model's own unless they are given. A null row is all padding.

        >>> import tokenserve
        >>> tokenserve.load("bert-base-uncased").encode_batch(["hello world", "hi"]).padded()["input_ids"].tolist()
        [[7592, 2088], [7632, 0]]
        """
        numpy = from_extra("numpy", extra="data", feature="padded")

        def joined(values_of: Callable[[Part], Any]) -> Any:
            return numpy.concatenate([numpy.empty(0, numpy.uint32), *map(values_of, self._parts)])

        padding = self._padding.overridden(pad_id, side)
        sizes = joined(lambda part: numpy.diff(part.offsets))
        width = padding.width(int(sizes.max(initial=0)), length, multiple_of)
        places = numpy.arange(width)
        is_token = (places if padding.side == "right" else places[::-1]) < sizes[:, None]

        def matrix(values_of: Callable[[Part], Any], filler: int | None) -> Any:
            rows = numpy.full(is_token.shape, filler, numpy.int64)
            rows[is_token] = joined(values_of)
            return rows

        found = {"input_ids": matrix(lambda part: part.ids, padding.id)}
        if padding.has_mask:
            found["attention_mask"] = is_token.astype(numpy.int64)
        if padding.has_type_ids and self._has_type_ids:
            found["token_type_ids"] = matrix(lambda part: part.type_ids, padding.type_id)
        return found

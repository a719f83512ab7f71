"""The ids of many texts, and the forms that they can be taken out in."""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import accumulate, chain, groupby, pairwise
from operator import attrgetter
from operator import index as as_integer
from typing import Any, overload

from tokenserve.base.extras import from_extra
from tokenserve.base.gil import offering_gil
from tokenserve.engine.batches.padding import Padding, Side
from tokenserve.engine.kernels.batch.assembling import uint32_slice
from tokenserve.engine.post_processor import NONE, Encoding
from tokenserve.errors import InvalidField


@dataclass(slots=True)
class Part:
    """Some rows of a batch, with their ids end to end. Row i has those from offsets[i] to offsets[i + 1]."""

    ids: "array[int]"
    offsets: "array[int]"
    nulls: bytearray  # A byte for each row, as `truncated` has.
    truncated: bytearray | None = None
    type_ids: "array[int] | None" = None
    spans: "array[int] | None" = None
    word_ids: "array[int] | None" = None  # This and the next have NONE for the post-processor's tokens.
    sequence_ids: "array[int] | None" = None
    samples: "array[int] | None" = (
        None  # With overflow, each row is a window, and this is its text's index in the part.
    )
    assistant_mask: bytearray | None = None  # A byte for each id.

    def encoding(self, row: int) -> Encoding | None:
        if self.nulls[row]:
            return None
        start, end = self.offsets[row], self.offsets[row + 1]
        spans = None if self.spans is None else uint32_slice(self.spans, 2 * start, 2 * end)
        type_ids = None if self.type_ids is None else uint32_slice(self.type_ids, start, end)
        words = None if self.word_ids is None else uint32_slice(self.word_ids, start, end)
        sequences = None if self.sequence_ids is None else uint32_slice(self.sequence_ids, start, end)
        truncated = bool(self.truncated and self.truncated[row])
        encoding = Encoding(uint32_slice(self.ids, start, end), spans, type_ids, truncated, words, sequences)
        if self.assistant_mask is not None:
            encoding.assistant_mask = array("I", iter(self.assistant_mask[start:end]))
        return encoding

    def encodings_by_text(self) -> Iterator[Encoding | None]:
        """Each text's first window, with its others as the overflow."""
        if self.samples is None:
            yield from map(self.encoding, range(len(self.nulls)))
            return
        for _, rows in groupby(range(len(self.samples)), self.samples.__getitem__):
            first, *later = map(self.encoding, offering_gil(rows))
            if first is not None:
                first.windows = list(filter(None, later))
            yield first


# It is not declared a Sequence, because polars would then store its rows as opaque objects.
class Batch:
    """What `encode_batch` gives: for each text its ids, as `encode` would give them, or None for a null.

    >>> import tokenserve
    >>> batch = tokenserve.load("gpt2").encode_batch(["hello world", None, "hi"])
    >>> len(batch), batch[2], batch.tolist()
    (3, array('I', [5303]), [[31373, 995], None, [5303]])

    With a `stride`, each window of a text is a row of its own, and `samples` says which text it is from.
    """

    def __init__(self, parts: list[Part], has_type_ids: bool, padding: Padding, extras: Collection[str] = ()) -> None:
        """`extras` names the further matrices that `padded` gives."""
        self._extras = extras
        self._parts, self._has_type_ids, self._padding = parts, has_type_ids, padding
        self._starts = [0, *accumulate(len(part.nulls) for part in parts)]

    @property
    def parts(self) -> list[Part]:
        """The rows as they are stored, in order."""
        return self._parts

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

    def encodings_by_text(self) -> Iterator[Encoding | None]:
        """What `tokenize` would give for each text. It differs from `encodings` in that it nests the overflow."""
        return chain.from_iterable(part.encodings_by_text() for part in self._parts)

    @property
    def samples(self) -> list[int]:
        """For each row, the index of its text. Only with a `stride` can a text have several rows.

        >>> import tokenserve
        >>> batch = tokenserve.load("gpt2").encode_batch(["a b c", "d"], max_tokens=2, stride=0)
        >>> batch.tolist(), batch.samples
        ([[64, 275], [269], [67]], [0, 0, 1])
        """
        found: list[int] = []
        for part in self._parts:
            start = found[-1] + 1 if found else 0
            found += map(start.__add__, range(len(part.nulls)) if part.samples is None else part.samples)
        return found

    def tolist(self) -> list[list[int] | None]:
        """Plain lists, which every library and `json.dumps` can take."""
        rows: list[list[int] | None] = []
        for part in self._parts:
            ids, places = part.ids.tolist(), zip(pairwise(part.offsets), part.nulls, strict=True)
            rows += [None if is_null else ids[start:end] for (start, end), is_null in places]
        return rows

    def to_arrow(self) -> Any:
        """A `pyarrow.ChunkedArray` of lists of uint32, which shares the batch's memory."""
        return self._arrow_lists(attrgetter("ids"), "uint32")

    def assistant_masks(self) -> Any:
        """A `pyarrow.ChunkedArray` of lists of uint8, with 1 for each token that the assistant writes."""
        if "assistant_masks" not in self._extras:
            raise InvalidField("this batch has no masks", remedy="call encode_chat_batch with assistant_mask=True")
        return self._arrow_lists(attrgetter("assistant_mask"), "uint8")

    def _arrow_lists(self, values_of: Callable[[Part], Any], type_name: str) -> Any:
        pyarrow = from_extra("pyarrow", extra="data", feature="to_arrow")
        item = pyarrow.type_for_alias(type_name)

        def array_of(kind: Any, values: Any) -> Any:
            return pyarrow.Array.from_buffers(kind, len(values), [None, pyarrow.py_buffer(values)])

        def lists_of(part: Part) -> Any:
            mask = array_of(pyarrow.uint8(), part.nulls).cast("bool") if 1 in part.nulls else None
            offsets, ids = array_of(pyarrow.int32(), part.offsets), array_of(item, values_of(part))
            return pyarrow.ListArray.from_arrays(offsets, ids, mask=mask)

        return pyarrow.chunked_array(list(map(lists_of, self._parts)), pyarrow.list_(item))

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

        As in transformers, an input that is not among the model's `model_input_names` is left out. If the batch
        was made with them, there are also `special_tokens_mask`, `word_ids` and `sequence_ids`, in which -1 stands
        for None, and with a `stride` there is `overflow_to_sample_mapping`, which is `samples`. Chats that were
        encoded with their masks have `assistant_masks`.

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
        if "special_tokens_mask" in self._extras:
            found["special_tokens_mask"] = (matrix(lambda part: part.sequence_ids, NONE) == NONE).astype(numpy.int64)
        if "word_ids" in self._extras:
            for name in ("word_ids", "sequence_ids"):
                numbers = matrix(attrgetter(name), NONE)
                found[name] = numpy.where(numbers == NONE, -1, numbers)
        if "assistant_masks" in self._extras:
            found["assistant_masks"] = matrix(attrgetter("assistant_mask"), 0)
        if "overflow" in self._extras:
            found["overflow_to_sample_mapping"] = numpy.array(self.samples, numpy.int64)
        return found

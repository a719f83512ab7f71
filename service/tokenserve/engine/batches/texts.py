"""A caller's texts as rows for the kernels, or its sequences of ids, in whatever kind of column they come."""

import sys
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import Any

from tokenserve.base.extras import from_extra
from tokenserve.engine.kernels.batch.columns import ArrowColumn, Column, DictionaryColumn, ListColumn, Rows

ARROW_SLOT_BYTES = {"string": 4, "large_string": 8, "string_view": 16}


class Texts:
    def __init__(self, given: Any, param: str) -> None:
        self.param, self._columns = param, _columns_of(given, param)
        self._starts = [0, *accumulate(column.length for column in self._columns)]

    def __len__(self) -> int:
        return self._starts[-1]

    def rows(self, start: int, stop: int, enough: int = sys.maxsize) -> Rows:
        """Those from `start` to `stop`, or fewer if those have `enough` text."""
        rows, index = Rows(), bisect_right(self._starts, start) - 1
        while start + rows.count < stop and rows.size < enough:
            first = self._starts[index]
            rows.extend(self._columns[index], start + rows.count - first, stop - first, enough)
            index += 1
        return rows


class SplitTexts(Texts):
    """Texts that are each a list of words."""

    def __init__(self, given: Any, param: str) -> None:
        _check_is_column(given, param)
        self.param, self._texts = param, list(given if isinstance(given, list) else sequences_in(given))

    def __len__(self) -> int:
        return len(self._texts)

    def rows(self, start: int, stop: int, enough: int = sys.maxsize) -> Rows:
        rows = Rows()
        rows.extend_split(self._texts, start, stop, enough, self.param)
        return rows


def utf8_column(data: memoryview, offsets: bytes) -> Column:
    """Texts that stand end to end in `data`, with int64 offsets, as in Arrow. It needs no pyarrow."""
    return ArrowColumn(None, memoryview(offsets), [data], 0, len(offsets) // 8 - 1, 8, "texts")


def _check_is_column(given: Any, param: str) -> None:
    is_table = hasattr(given, "columns") or hasattr(given, "column_names")
    if is_table or isinstance(given, str | bytes | Mapping | set) or not isinstance(given, Iterable):
        raise TypeError(f"{param} must be a list or one column of texts, not {type(given).__name__}")


def _columns_of(given: Any, param: str) -> list[Column]:
    if type(given) is list:
        return [ListColumn(given, param)]
    if isinstance(given, Column):
        return [given]
    _check_is_column(given, param)
    if hasattr(given, "isna") and not _is_backed_by_arrow(given):
        # pandas has several ways to write a null.
        given = [None if is_null else text for text, is_null in zip(given, given.isna(), strict=True)]
    elif hasattr(given, "__arrow_c_stream__") or hasattr(given, "__arrow_c_array__") or _is_backed_by_arrow(given):
        return [_column_of_chunk(chunk, param) for chunk in _arrow_chunks(given) if len(chunk)]
    return [ListColumn(given.tolist() if getattr(given, "ndim", 0) == 1 else list(given), param)]


def _is_backed_by_arrow(column: Any) -> bool:
    return getattr(getattr(column, "dtype", None), "storage", None) == "pyarrow"


def _arrow_chunks(column: Any) -> list[Any]:
    pyarrow = from_extra("pyarrow", extra="data", feature="a column in Arrow's format")
    if _is_backed_by_arrow(column):
        column = pyarrow.array(column)
    if not isinstance(column, pyarrow.Array | pyarrow.ChunkedArray):
        column = (pyarrow.chunked_array if hasattr(column, "__arrow_c_stream__") else pyarrow.array)(column)
    chunks = column.chunks if isinstance(column, pyarrow.ChunkedArray) else [column]
    return [chunk.cast("string") for chunk in chunks] if pyarrow.types.is_null(column.type) else chunks


def _column_of_chunk(array: Any, param: str) -> Column:
    if not hasattr(array, "dictionary"):
        return _arrow_column(array, param)
    # Nothing here may take time in proportion to the dictionary, since every chunk may have the same large one.
    array.indices.validate()
    indices, is_null = array.indices.cast("int64", safe=False), array.indices.is_null().cast("uint8")
    values = _arrow_column(array.dictionary, param)
    return DictionaryColumn(values, _numbers_of(indices), _numbers_of(is_null))


def _numbers_of(array: Any) -> memoryview:
    width = array.type.bit_width // 8
    return _bytes_of(array.buffers()[1])[array.offset * width : (array.offset + len(array)) * width]


def _arrow_column(array: Any, param: str) -> ArrowColumn:
    if (slot_bytes := ARROW_SLOT_BYTES.get(str(array.type))) is None:
        raise TypeError(f"{param} must be a column of strings, not of {array.type}")
    validity, *others = array.buffers()
    slots, *data = map(_bytes_of, others)
    bits = None if validity is None else _bytes_of(validity)
    return ArrowColumn(bits, slots, data or [_bytes_of(None)], array.offset, len(array), slot_bytes, param)


def _bytes_of(buffer: Any) -> memoryview:
    return memoryview(buffer if buffer is not None and buffer.size else b"").cast("B")


def sequences_in(given: Any) -> Iterable[Any]:
    """Each row as a sequence of ids or of words, or None for a null."""
    if hasattr(given, "isna"):  # pandas has several ways to write a null.
        return (None if is_null else row for row, is_null in zip(given, given.isna(), strict=True))
    # Arrow's rows are scalars.
    return (row.as_py() if hasattr(row, "as_py") else row for row in given)

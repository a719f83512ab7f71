"""The files that pyarrow reads, a few megabytes at a time: Parquet, and Arrow's own file and stream forms."""

import io
import re
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from tokenserve.base.compression import decompressed
from tokenserve.base.extras import from_extra
from tokenserve.base.plaintext import STANDARD_INPUT
from tokenserve.base.records import file_names
from tokenserve.base.records.arrow_values import as_text, converter_for
from tokenserve.errors import UnreadableText

PARQUET_START = b"PAR1\x15"  # A text may start with these letters too, but not with this control character after them.
FILE_START = b"ARROW1\0\0"
STREAM_START = re.compile(rb"\xff{4}[^\xff]..\0.\0\0\0", re.DOTALL)
STREAM_END = b"\xff\xff\xff\xff\0\0\0\0"
SNIFFED_BYTES = 12
BATCH_BYTES = 4 << 20
# A column whose values repeat is far larger in memory than its metadata says.
MOST_BATCH_ROWS = 4096
ARROW_SCHEMA_KEY = b"ARROW:schema"


class ParquetTable:
    def __init__(self, raw: IO[bytes]) -> None:
        parquet = from_extra("pyarrow.parquet", extra="data", feature="Parquet")
        metadata = _without_arrow_types(parquet, parquet.read_metadata(raw))
        # Without a buffer size, a row group's whole column would be read at once.
        self._file = parquet.ParquetFile(raw, metadata=metadata, buffer_size=1 << 20, pre_buffer=False)
        self.schema = self._file.schema_arrow

    def batches(self, paths: list[str], most_rows: int = MOST_BATCH_ROWS) -> Iterator[Any]:
        """Record batches that have at least the columns at these dotted paths."""
        for group in range(self._file.num_row_groups):
            metadata, starts = self._file.metadata.row_group(group), tuple(f"{path}." for path in paths)
            columns = map(metadata.column, range(metadata.num_columns))
            size = sum(each.total_uncompressed_size for each in columns if f"{each.path_in_schema}.".startswith(starts))
            rows = _batch_rows(metadata.num_rows, size, most_rows)
            yield from self._file.iter_batches(rows, [group], paths, use_threads=False)


class ArrowTable:
    """Each of the writer's record batches is held whole. A mapped file would count in full as memory in use."""

    def __init__(self, raw: IO[bytes]) -> None:
        self._raw, self._ipc = raw, from_extra("pyarrow.ipc", extra="data", feature="Arrow")
        self._is_stream = not raw.read(len(FILE_START)).startswith(FILE_START)
        self.schema = self._reader().schema
        # A stream that stops between two batches reads as a whole one.
        raw.seek(-len(STREAM_END), io.SEEK_END)
        if self._is_stream and raw.read() != STREAM_END:
            raise UnreadableText("its Arrow stream has no end, so the file may have been cut short")

    def batches(self, paths: list[str], most_rows: int = MOST_BATCH_ROWS) -> Iterator[Any]:
        reader = self._reader()
        for batch in reader if self._is_stream else map(reader.get_batch, range(reader.num_record_batches)):
            batch.validate(full=True)  # Unlike Parquet's, these offsets come straight from the file.
            rows = _batch_rows(batch.num_rows, batch.get_total_buffer_size(), most_rows)
            yield from (batch.slice(start, rows) for start in range(0, batch.num_rows, rows))

    def _reader(self) -> Any:
        self._raw.seek(0)
        return self._ipc.open_stream(self._raw) if self._is_stream else self._ipc.open_file(self._raw)


Table = ParquetTable | ArrowTable


def format_of(path: Path) -> str | None:
    """It is "Parquet", "Arrow", or None for any other file."""
    try:
        if path == STANDARD_INPUT:
            stream = getattr(sys.stdin, "buffer", None)
            start = stream.peek(SNIFFED_BYTES) if isinstance(stream, io.BufferedReader) else b""
        elif path.is_file():
            with path.open("rb") as file:
                start = file.read(SNIFFED_BYTES)
        else:
            return None
    except OSError:
        return None  # Whatever reads it next will say why.
    if start.startswith(FILE_START) or STREAM_START.match(start):
        return "Arrow"
    if start.startswith(PARQUET_START) or file_names.PARQUET.search(path.name):
        return "Parquet"
    return "Arrow" if file_names.ARROW_FILE.search(path.name) else None


@contextmanager
def opened(path: Path) -> Iterator[Table]:
    """Whatever goes wrong while it is read is UnreadableText."""
    name = format_of(path) or "Arrow"
    pyarrow = from_extra("pyarrow", extra="data", feature=name)
    try:
        with ExitStack() as stack:
            given = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
            raw = stack.enter_context(decompressed(given))
            if path == STANDARD_INPUT or raw is not given:
                # Both formats are read from their end.
                shutil.copyfileobj(raw, raw := stack.enter_context(TemporaryFile()))
                raw.seek(0)
            yield ParquetTable(raw) if name == "Parquet" else ArrowTable(raw)
    except (pyarrow.ArrowException, OSError, EOFError, zlib.error, UnicodeDecodeError) as error:
        raise UnreadableText(f"it cannot be read as {name}: {error}") from None


def records_in(path: Path) -> Iterator[tuple[int, Any]]:
    """Each row with its number, as JSON Lines would hold it."""
    with opened(path) as table:
        convert = converter_for(from_extra("pyarrow", extra="data", feature="Arrow").struct(table.schema), as_text)
        rows = (row for batch in table.batches(table.schema.names) for row in batch.to_pylist())
        yield from enumerate(map(convert, rows), 1)


def _batch_rows(rows: int, size: int, most_rows: int) -> int:
    return max(1, min(most_rows, BATCH_BYTES * rows // max(size, 1)))


def _without_arrow_types(parquet: Any, metadata: Any) -> Any:
    """pyarrow gives each batch of a column of categories a copy of them all, which takes quadratic time.

    It has no option to read them as strings, but does so if it does not find the types that the writer noted.
    """
    if "dictionary<" not in str(metadata.schema.to_arrow_schema().types):
        return metadata
    metadata.write_metadata_file(footer := io.BytesIO())
    return parquet.read_metadata(io.BytesIO(footer.getvalue().replace(ARROW_SCHEMA_KEY, ARROW_SCHEMA_KEY.lower())))

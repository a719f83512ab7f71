"""Columns of a Parquet file, a few megabytes at a time."""

import io
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from tokenserve.base.extras import from_extra
from tokenserve.base.plaintext import STANDARD_INPUT
from tokenserve.base.records.detection import SAMPLED_ROWS, RowSample
from tokenserve.base.records.fields import plain_name
from tokenserve.errors import MissingField, UnreadableText, excerpt

START = b"PAR1\x15"  # A text may start with these letters too, but not with this control character after them.
BATCH_BYTES = 4 << 20
# A column whose values repeat is far larger in memory than its metadata says.
MOST_BATCH_ROWS = 4096
TEXT_TYPES = ("string", "large_string", "string_view", "null")
ARROW_SCHEMA_KEY = b"ARROW:schema"


def is_parquet(path: Path) -> bool:
    try:
        if path == STANDARD_INPUT:
            stream = getattr(sys.stdin, "buffer", None)
            return isinstance(stream, io.BufferedReader) and stream.peek(len(START)).startswith(START)
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return path.suffix.lower() == ".parquet" or file.read(len(START)) == START
    except OSError:
        return False  # Whatever reads it next will say why.


def text_columns(path: Path, fields: Sequence[str], choose: Callable[[RowSample], str]) -> Iterator[Any]:
    """Arrow arrays of strings. A field is a column's name, or a dotted path into a column of structs.

    If there are no fields, `choose` picks one.
    """
    with _opened(path) as file:
        paths = [_path_in(file.schema_arrow, field) for field in fields or [choose(_sample_of(file))]]
        for group in range(file.num_row_groups):
            for steps in paths:
                rows = _batch_rows(file.metadata.row_group(group), ".".join(steps))
                for batch in file.iter_batches(rows, [group], [".".join(steps)], use_threads=False):
                    column = batch.column(steps[0])
                    for step in steps[1:]:
                        column = column.flatten()[column.type.get_field_index(step)]
                    yield column


def _sample_of(file: Any) -> RowSample:
    """Strings are read, nested ones too. Any other column that may hold words, such as of images, has a stand-in."""
    schema = file.schema_arrow
    strings = [column.name for column in schema if _holds_strings(str(column.type))]
    others = {column.name: [column.name] if column.type.num_fields else 0 for column in schema}
    first = next(file.iter_batches(SAMPLED_ROWS, columns=strings, use_threads=False), None) if strings else None
    return RowSample(list(schema.names), [others | row for row in (first.to_pylist() if first else [{}])])


def _holds_strings(type_name: str) -> bool:
    """Bytes may be large, and Python has no type for some times."""
    is_nested = "string" in type_name and not any(other in type_name for other in (": binary", "_binary", "[ns"))
    return is_nested or type_name in TEXT_TYPES


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    pyarrow, parquet = (from_extra(name, extra="data", feature="Parquet") for name in ("pyarrow", "pyarrow.parquet"))
    try:
        with ExitStack() as stack:
            raw: IO[bytes]
            if path == STANDARD_INPUT:
                # A Parquet file is read from its end.
                shutil.copyfileobj(sys.stdin.buffer, raw := stack.enter_context(TemporaryFile()))
            else:
                raw = stack.enter_context(path.open("rb"))
            metadata = _without_arrow_types(parquet, parquet.read_metadata(raw))
            # Without a buffer size, a row group's whole column would be read at once.
            yield stack.enter_context(
                parquet.ParquetFile(raw, metadata=metadata, buffer_size=1 << 20, pre_buffer=False)
            )
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        raise UnreadableText(f"it cannot be read as Parquet: {error}") from None


def _without_arrow_types(parquet: Any, metadata: Any) -> Any:
    """pyarrow gives each batch of a column of categories a copy of them all, which takes quadratic time.

    It has no option to read them as strings, but does so if it does not find the types that the writer noted.
    """
    if "dictionary<" not in str(metadata.schema.to_arrow_schema().types):
        return metadata
    metadata.write_metadata_file(footer := io.BytesIO())
    return parquet.read_metadata(io.BytesIO(footer.getvalue().replace(ARROW_SCHEMA_KEY, ARROW_SCHEMA_KEY.lower())))


def _path_in(parent: Any, field: str) -> list[str]:
    steps, names, kind = [], list(parent.names), parent
    for step in [field] if field in names else field.split("."):
        children = {child.name: child.type for child in kind} if hasattr(kind, "get_field_index") else {}
        name = step if step in children else next((n for n in children if plain_name(n) == plain_name(step)), None)
        if name is None:
            raise MissingField(f"it has no column {excerpt(field)}", names)
        steps.append(name)
        kind = children[name]
    if str(kind) not in TEXT_TYPES:
        raise UnreadableText(f"the column {excerpt(field)} is not text, but {excerpt(str(kind))}")
    return steps


def _batch_rows(group: Any, path: str) -> int:
    columns = map(group.column, range(group.num_columns))
    size = sum(column.total_uncompressed_size for column in columns if column.path_in_schema == path)
    return int(max(1, min(MOST_BATCH_ROWS, BATCH_BYTES * group.num_rows // max(size, 1))))

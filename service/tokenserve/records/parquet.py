"""Columns of a Parquet file, a few megabytes at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tokenserve.errors import MissingField, UnreadableText, excerpt
from tokenserve.extras import from_extra
from tokenserve.plaintext import STANDARD_INPUT
from tokenserve.records.fields import plain_name

START = b"PAR1\x15"  # A text may start with these letters too, but not with this control character after them.
BATCH_BYTES = 4 << 20
# A column whose values repeat is far larger in memory than its metadata says.
MOST_BATCH_ROWS = 4096
TEXT_TYPES = ("string", "large_string", "string_view", "null")


def is_parquet(path: Path) -> bool:
    if path == STANDARD_INPUT or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return path.suffix.lower() == ".parquet" or file.read(len(START)) == START
    except OSError:
        return False  # Whatever reads it next will say why.


def column_names(path: Path) -> list[str]:
    with _opened(path) as file:
        return list(file.schema_arrow.names)


def text_columns(path: Path, fields: Sequence[str]) -> Iterator[Any]:
    """Arrow arrays of strings. A field is a column's name, or a dotted path into a column of structs."""
    with _opened(path) as file:
        paths = [_path_in(file.schema_arrow, field) for field in fields]
        for group in range(file.num_row_groups):
            for steps in paths:
                rows = _batch_rows(file.metadata.row_group(group), ".".join(steps))
                for batch in file.iter_batches(rows, [group], [".".join(steps)], use_threads=False):
                    column = batch.column(steps[0])
                    for step in steps[1:]:
                        column = column.flatten()[column.type.get_field_index(step)]
                    yield column


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    pyarrow, parquet = (from_extra(name, extra="data", feature="Parquet") for name in ("pyarrow", "pyarrow.parquet"))
    try:
        # Without a buffer size, a row group's whole column would be read at once.
        with path.open("rb") as raw, parquet.ParquetFile(raw, buffer_size=1 << 20, pre_buffer=False) as file:
            yield file
    except (pyarrow.ArrowException, OSError) as error:
        raise UnreadableText(f"it cannot be read as Parquet: {error}") from None


def _path_in(parent: Any, field: str) -> list[str]:
    steps, names, kind = [], list(parent.names), parent
    for step in [field] if field in names else field.split("."):
        children = {child.name: child.type for child in kind} if hasattr(kind, "get_field_index") else {}
        name = step if step in children else next((n for n in children if plain_name(n) == plain_name(step)), None)
        if name is None:
            raise MissingField(f"it has no column {excerpt(field)}", names)
        steps.append(name)
        kind = children[name]
    if str(kind.value_type if hasattr(kind, "index_type") else kind) not in TEXT_TYPES:
        raise UnreadableText(f"the column {excerpt(field)} is not text, but {excerpt(str(kind))}")
    return steps


def _batch_rows(group: Any, path: str) -> int:
    columns = map(group.column, range(group.num_columns))
    size = sum(column.total_uncompressed_size for column in columns if column.path_in_schema == path)
    return int(max(1, min(MOST_BATCH_ROWS, BATCH_BYTES * group.num_rows // max(size, 1))))

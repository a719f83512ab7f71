"""The texts or chats in some columns of a Parquet or Arrow file."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from tokenserve.base.records.arrow_files import Table, opened
from tokenserve.base.records.arrow_values import as_text, converter_for
from tokenserve.base.records.chats import MEDIA_COLUMNS, ChatCell, ChatCells, chat_columns_among
from tokenserve.base.records.columns import holds_chats, mixed_fields
from tokenserve.base.records.detection import SAMPLED_ROWS, RowSample
from tokenserve.base.records.fields import plain_name
from tokenserve.errors import InvalidField, MissingField, UnreadableText, excerpt

TEXT_TYPES = ("string", "large_string", "string_view", "null")
MOST_BATCH_CHATS = 512

Steps = list[str]


def cells_in(path: Path, fields: Sequence[str], choose: Callable[[RowSample], str], chats: bool) -> Iterator[Any]:
    """Arrow arrays of strings or, if `chats` allows them, ChatCells.

    A field is a column's name, or a dotted path into a column of structs. If there are no fields, `choose` picks one.
    """
    with opened(path) as table:
        found = {field: _path_in(table.schema, field) for field in fields or [choose(_sample_of(table))]}
        paths = [steps for steps, _ in found.values()]
        if chats and any(are_chats := [_holds_chats(table, steps, kind) for steps, kind in found.values()]):
            if not all(are_chats):
                raise mixed_fields()
            yield from _chats(table, paths)
            return
        for field, (_, kind) in found.items():
            if not _is_text(kind):
                raise UnreadableText(f"the column {excerpt(field)} is not text, but {excerpt(str(kind))}")
        for batch in table.batches([".".join(steps) for steps in paths]):
            for steps in paths:
                column = _column_at(batch, steps)
                yield column.dictionary_decode() if hasattr(column, "dictionary_decode") else column


def _is_text(kind: Any) -> bool:
    return str(kind.value_type if str(kind).startswith("dictionary<") else kind) in TEXT_TYPES


def _column_at(batch: Any, steps: Steps) -> Any:
    return reduce(lambda at, step: at.flatten()[at.type.get_field_index(step)], steps[1:], batch.column(steps[0]))


def _holds_chats(table: Table, steps: Steps, kind: Any) -> bool:
    """The first cell that has anything in it decides."""
    convert = converter_for(kind, as_text)
    for batch in table.batches([".".join(steps)], SAMPLED_ROWS):
        for cell in _column_at(batch, steps):
            try:
                value = convert(cell.as_py())
            except UnicodeDecodeError:
                return False  # Whatever reads it as a text will say so.
            if value not in (None, ""):
                return holds_chats(value, ".".join(steps))
    return False


def _chats(table: Table, paths: list[Steps]) -> Iterator[ChatCells]:
    beside = chat_columns_among(tuple(table.schema.names))
    wanted, number = list(dict.fromkeys([*(".".join(steps) for steps in paths), *beside.values()])), 0
    for batch in table.batches(wanted, MOST_BATCH_CHATS):
        columns = [*(_column_at(batch, steps) for steps in paths), *map(batch.column, beside.values())]
        names = [*[""] * len(paths), *beside]
        converters = [
            bool if n in MEDIA_COLUMNS else converter_for(c.type) for n, c in zip(names, columns, strict=True)
        ]
        cells = ChatCells()
        for stored in zip(*(column.to_pylist() for column in columns), strict=True):
            number += 1
            try:
                values = [convert(value) for convert, value in zip(converters, stored, strict=True)]
            except InvalidField as error:
                raise UnreadableText(f"row {number:,}: {error.cause}", remedy=error.remedy) from None
            row, place = dict(zip(beside, values[len(paths) :], strict=True)), f"row {number:,}"
            cells += (None if chat in (None, "") else ChatCell(chat, row, place) for chat in values[: len(paths)])
        yield cells


def _sample_of(table: Table) -> RowSample:
    """Strings are read, nested ones too. Any other column that may hold words, such as of images, has a stand-in."""
    strings = {each.name: converter_for(each.type, lambda value: 0) for each in table.schema if _has_strings(each.type)}
    others = {column.name: [column.name] if column.type.num_fields else 0 for column in table.schema}
    first = next(table.batches(list(strings), SAMPLED_ROWS), None) if strings else None
    rows = first.select(list(strings)).to_pylist() if first else [{}]
    return RowSample(
        list(table.schema.names), [others | {name: strings[name](row[name]) for name in row} for row in rows]
    )


def _has_strings(kind: Any) -> bool:
    """Bytes may be large, and Python has no type for some times."""
    name = str(kind)
    is_nested = "string" in name or "arrow.json" in name
    return _is_text(kind) or (is_nested and not any(other in name for other in (": binary", "_binary", "[ns")))


def _path_in(parent: Any, field: str) -> tuple[Steps, Any]:
    """The names on the way to a field, and its type."""
    steps, names, kind = [], list(parent.names), parent
    for step in [field] if field in names else field.split("."):
        children = {child.name: child.type for child in kind} if hasattr(kind, "get_field_index") else {}
        name = step if step in children else next((n for n in children if plain_name(n) == plain_name(step)), None)
        if name is None:
            raise MissingField(f"it has no column {excerpt(field)}", names)
        steps.append(name)
        kind = children[name]
    return steps, kind

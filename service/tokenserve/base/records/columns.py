"""The texts in some fields of a data set. Counting, comparing and training all read them through this."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from tokenserve.base.records import file_names
from tokenserve.base.records.detection import WHOLE_ROW, sampled
from tokenserve.base.records.fields import MISSING, plain_name, value_at
from tokenserve.base.records.json_values import Damaged
from tokenserve.base.records.reading import is_json, json_records
from tokenserve.base.records.tables import NoHeader, separators_for, table_rows
from tokenserve.errors import InvalidField, MissingField, UnreadableText, excerpt, listed

BATCH_CHARS = 2 << 20
ROW_OVERHEAD = 64


def text_columns(
    name: str, blocks: Iterator[str], fields: Sequence[str], quotes: bool | None = None
) -> Iterator[list[str | None]]:
    """Batches of a few megabytes from the blocks of the file of this name. A null is None."""
    texts: list[str | None] = []
    size = 0
    for number, record in _records(name, blocks, fields, quotes):
        for field in fields:
            texts.append(text := _text_at(record, field, number))
            size += len(text or "") + ROW_OVERHEAD
        if size >= BATCH_CHARS:
            yield texts
            texts, size = [], 0
    yield texts


def strings_in(batches: Iterable[Any]) -> Iterator[str]:
    """The texts of some batches, which are lists or Arrow arrays, one by one and without the nulls."""
    for batch in batches:
        try:
            texts = batch if isinstance(batch, list) else batch.to_pylist()
        except UnicodeDecodeError:
            raise UnreadableText("a text in it is not valid UTF-8") from None
        yield from (text for text in texts if text is not None)


def each_once(fields: Sequence[str]) -> list[str]:
    """Fields are found whatever their letter case, so text and Text would read one column twice."""
    fields = list(dict.fromkeys(fields))
    if len(set(map(plain_name, fields))) < len(fields):
        raise InvalidField(f"these may name one field twice: {listed(fields)}", remedy="read them in separate runs")
    return fields


def _records(name: str, blocks: Iterator[str], fields: Sequence[str], quotes: bool | None) -> Iterator[tuple[int, Any]]:
    wanted = {plain_name(each) for field in fields for each in (field, field.partition(".")[0])}
    start = next(blocks, "")
    blocks = chain([start], blocks)
    if is_json(start) or WHOLE_ROW in fields:
        yield from json_records(name, start, blocks)
        return
    try:
        yield from table_rows(
            blocks, lambda cells: len(wanted.intersection(map(plain_name, cells))), separators_for(name), True, quotes
        )
    except NoHeader:
        if file_names.DATA_FILE.search(name) and (sample := sampled(name, iter([start]))[0]) and sample.names:
            raise MissingField(f"it has no column {excerpt(fields[0])}", sample.names) from None
        raise MissingField(f"it is not JSON, or a table with a column {excerpt(fields[0])}", []) from None


def _text_at(record: Any, field: str, number: int) -> str | None:
    if isinstance(record, Damaged):
        raise UnreadableText(f"line {number:,}: {record.cause}")
    if field == WHOLE_ROW and isinstance(record, str | None):
        return record
    if (value := value_at(record, field)) is MISSING:
        names = list(record) if isinstance(record, dict) else []
        raise MissingField(f"line {number:,} has no field {excerpt(field)}", names, is_at_start=number == 1)
    if not isinstance(value, str | None):
        raise UnreadableText(f"on line {number:,}, {excerpt(field)} is not text")
    return value

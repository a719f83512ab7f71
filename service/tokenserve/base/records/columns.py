"""The texts or chats in some fields of a data set. Counting, comparing and training all read them through this."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from tokenserve.base.records import file_names
from tokenserve.base.records.chats import ChatCell, ChatCells, chat_columns_among, is_chat
from tokenserve.base.records.detection import TEXT_NAMES, WHOLE_ROW, sampled
from tokenserve.base.records.fields import MISSING, plain_name, value_at
from tokenserve.base.records.json_values import Damaged
from tokenserve.base.records.reading import is_json, is_json_lines, json_records
from tokenserve.base.records.tables import NoHeader, separators_for, table_rows
from tokenserve.errors import InvalidField, MissingField, UnreadableText, excerpt, listed

BATCH_CHARS = 2 << 20
ROW_OVERHEAD = 64
BATCH_CHATS = 512

Records = Iterator[tuple[int, Any]]


def cells_in(
    name: str, blocks: Iterator[str], fields: Sequence[str], quotes: bool | None = None, chats: bool = False
) -> Iterator[list[str | None] | ChatCells]:
    """Batches of a few megabytes from the blocks of the file of this name. A null is None.

    If `chats` allows them, the first row that has anything in the fields decides between texts and chats.
    """
    start, size = next(blocks, ""), 0

    def measured() -> Iterator[str]:
        nonlocal size
        for block in chain([start], blocks):
            size += len(block)
            yield block

    records = _records(name, measured(), fields, quotes)
    are_chats, records = _told_apart(records, fields) if chats else (False, records)
    if not are_chats:
        yield from _texts(records, fields)
        return
    unit, cells = "row" if is_json(start) and not is_json_lines(name, start) else "line", ChatCells()
    for number, record in records:
        cells += (_chat_at(record, field, number, unit) for field in fields)
        if size >= BATCH_CHARS or len(cells) >= BATCH_CHATS:
            yield cells
            cells, size = ChatCells(), 0
    yield cells


def holds_chats(first: Any, field: str) -> bool:
    """A corpus may have a document that is the JSON of a chat, so a string under a text's name is always a text."""
    return not (isinstance(first, str) and plain_name(field) in TEXT_NAMES) and is_chat(first, field)


def mixed_fields() -> UnreadableText:
    return UnreadableText("some of the fields hold chats, and some do not", remedy="read them in separate runs")


def _told_apart(records: Records, fields: Sequence[str]) -> tuple[bool, Records]:
    """Whether the fields hold chats, and the records again. Leading rows of nulls and empty texts are only counted."""
    blanks: list[tuple[tuple[Any, ...], int]] = []
    are_chats, rest = [], []
    for number, record in records:
        values = tuple(record if field == WHOLE_ROW else value_at(record, field) for field in fields)
        are_chats = [holds_chats(v, field) for v, field in zip(values, fields, strict=True) if v not in (None, "")]
        if are_chats:
            rest.append((number, record))
            break
        blanks.append((values, blanks.pop()[1] + 1 if blanks and blanks[-1][0] == values else 1))
    if any(are_chats) and not all(are_chats):
        raise mixed_fields()
    rows = ((0, dict(zip(fields, values, strict=True))) for values, times in blanks for _ in range(times))
    return any(are_chats), chain(rows, rest, records)


def _chat_at(record: Any, field: str, number: int, unit: str) -> ChatCell | None:
    if (value := _cell_at(record, field, number, unit)) in (None, ""):
        return None
    beside = chat_columns_among(tuple(record)) if isinstance(record, dict) else {}
    return ChatCell(value, {column: record[name] for column, name in beside.items()}, f"{unit} {number:,}")


def _texts(records: Records, fields: Sequence[str]) -> Iterator[list[str | None]]:
    texts: list[str | None] = []
    size = 0
    for number, record in records:
        for field in fields:
            texts.append(text := _text_at(record, field, number))
            size += len(text or "") + ROW_OVERHEAD
        if size >= BATCH_CHARS:
            yield texts
            texts, size = [], 0
    yield texts


def strings_in(batches: Iterable[Any]) -> Iterator[str]:
    """The texts of some batches, which are lists or Arrow arrays, one by one and without the nulls."""
    return (text for text in strings_and_nulls_in(batches) if text is not None)


def strings_and_nulls_in(batches: Iterable[Any]) -> Iterator[str | None]:
    for batch in batches:
        try:
            texts = batch if isinstance(batch, list) else batch.to_pylist()
        except UnicodeDecodeError:
            raise UnreadableText("a text in it is not valid UTF-8") from None
        yield from texts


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


def _cell_at(record: Any, field: str, number: int, unit: str = "line") -> Any:
    if isinstance(record, Damaged):
        raise UnreadableText(f"{unit} {number:,}: {record.cause}")
    if field == WHOLE_ROW and isinstance(record, str | None):
        return record
    if (value := value_at(record, field)) is MISSING:
        names = list(record) if isinstance(record, dict) else []
        raise MissingField(f"{unit} {number:,} has no field {excerpt(field)}", names, is_at_start=number == 1)
    return value


def _text_at(record: Any, field: str, number: int) -> str | None:
    if not isinstance(value := _cell_at(record, field, number), str | None):
        raise UnreadableText(f"on line {number:,}, {excerpt(field)} is not text")
    return value

"""The texts in some fields of a data set. Counting, comparing and training all read them through this."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tokenserve.errors import InvalidField, MissingField, UnreadableText, excerpt, listed
from tokenserve.records import parquet
from tokenserve.records.fields import MISSING, plain_name, value_at
from tokenserve.records.json_values import Damaged, json_documents, parsed
from tokenserve.records.reading import ARRAY, records_in
from tokenserve.records.tables import SEPARATORS, NoHeader, header_cells

BATCH_CHARS = 2 << 20
ROW_OVERHEAD = 64
DATA_FILE = re.compile(r"\.(jsonl|ndjson|json|csv|tsv|parquet)(\.gz)?$", re.IGNORECASE)
JSON_LINES = re.compile(r"\.(jsonl|ndjson)(\.gz)?$", re.IGNORECASE)
TABLE = re.compile(r"\.(csv|tsv)(\.gz)?$", re.IGNORECASE)
# Spark, Dask and datasets write these beside the data.
BOOKKEEPING = re.compile(r"_SUCCESS|_(common_)?metadata|_(started|committed)_.*|_temporary|dataset_(infos?|dict)\.json")
# A README may have a table in it, whose columns are the data's.
DOCUMENT = re.compile(r"(?:README|LICEN[CS]E).*|.*\.(?:md|rst)", re.IGNORECASE)
ARROW_FILE = re.compile(r"\.(arrow|feather)$", re.IGNORECASE)
OTHER_DATA_FILE = re.compile(r"\.(bz2|xz|zst|zip|xlsx?|orc|avro)$", re.IGNORECASE)


def text_columns(path: Path, fields: Sequence[str], charset: str | None = None) -> Iterator[Any]:
    """Batches of a few megabytes: Arrow arrays from Parquet, and otherwise lists. A null is None."""
    fields = _each_once(fields)
    if parquet.is_parquet(path):
        yield from parquet.text_columns(path, fields)
        return
    texts: list[str | None] = []
    size = 0
    for number, record in _records(path, fields, charset):
        for field in fields:
            texts.append(text := _text_at(record, field, number))
            size += len(text or "") + ROW_OVERHEAD
        if size >= BATCH_CHARS:
            yield texts
            texts, size = [], 0
    yield texts


def strings_in(batches: Iterable[Any]) -> Iterator[str]:
    """The texts of `text_columns` one by one, without the nulls."""
    for batch in batches:
        try:
            texts = batch if isinstance(batch, list) else batch.to_pylist()
        except UnicodeDecodeError:
            raise UnreadableText("a text in it is not valid UTF-8") from None
        yield from (text for text in texts if text is not None)


def field_names(path: Path, start: str) -> list[str]:
    """The fields of a file that starts like this, if it is evidently a data set."""
    first, _, rest = start.lstrip().partition("\n")
    if TABLE.search(path.name):
        with suppress(csv.Error):
            return max((header_cells(first.partition("\r")[0], separator) for separator in SEPARATORS), key=len)
    record = None
    if first.startswith("{") and (JSON_LINES.search(path.name) or rest.lstrip().startswith("{")):
        record = parsed(first)
    elif ARRAY.match(start):
        with suppress(UnreadableText, StopIteration):
            record = next(json_documents([start]))[1]
    return list(record) if isinstance(record, dict) else []


def _each_once(fields: Sequence[str]) -> list[str]:
    """Fields are found whatever their letter case, so text and Text would read one column twice."""
    fields = list(dict.fromkeys(fields))
    if len(set(map(plain_name, fields))) < len(fields):
        raise InvalidField(f"these may name one field twice: {listed(fields)}", remedy="read them in separate runs")
    return fields


def _records(path: Path, fields: Sequence[str], charset: str | None) -> Iterator[tuple[int, Any]]:
    wanted = {plain_name(name) for field in fields for name in (field, field.partition(".")[0])}
    try:
        yield from records_in(
            path, lambda cells: len(wanted.intersection(map(plain_name, cells))), charset, keeps_spaces=True
        )
    except NoHeader as error:
        names = field_names(path, error.first_line)
        if names:
            raise MissingField(f"it has no column {excerpt(fields[0])}", names) from None
        raise MissingField(f"it is not JSON, or a table with a column {excerpt(fields[0])}", []) from None


def _text_at(record: Any, field: str, number: int) -> str | None:
    if isinstance(record, Damaged):
        raise UnreadableText(f"line {number:,}: {record.cause}")
    if (value := value_at(record, field)) is MISSING:
        names = list(record) if isinstance(record, dict) else []
        raise MissingField(f"line {number:,} has no field {excerpt(field)}", names, is_at_start=number == 1)
    if not isinstance(value, str | None):
        raise UnreadableText(f"on line {number:,}, {excerpt(field)} is not text")
    return value

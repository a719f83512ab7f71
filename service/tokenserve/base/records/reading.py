"""Tells a file of records by its content, and streams it."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from tokenserve.base.plaintext import lines_of, text_blocks
from tokenserve.base.records import arrow_files
from tokenserve.base.records.file_names import JSON_LINES
from tokenserve.base.records.json_values import LONGEST_RECORD, json_documents, json_lines, parsed
from tokenserve.base.records.tables import HeaderScore, table_rows

ARRAY = re.compile(r"\s*\[\s*(?:[{\]]|$)")
# The first line of an object that goes on, as opposed to a line of JSON Lines, whole or damaged.
OPEN_OBJECT = re.compile(r"\s*\{(?:[^\r\n]*[{\[,:])?[ \t]*[\r\n]")
# A log may start with a damaged line, or with a program's own output.
OBJECT_LINE = re.compile(r'\s*\{|(?:[^\r\n]*[\r\n]+){1,5}?\{"[^"]')
SERVER_SENT_EVENTS = re.compile(r"\s*(?:(?::|event:|id:|retry:)[^\r\n]*[\r\n]\s*){0,1000}data: ?\{")


def records_in(path: Path, score: HeaderScore, charset: str | None = None) -> Iterator[tuple[int, Any]]:
    """Each record with its number: its line, or its place in JSON that is not JSON Lines. It may be `Damaged`."""
    if arrow_files.format_of(path):
        return arrow_files.records_in(path)
    blocks = text_blocks(path, charset)
    start = next(blocks, "")
    blocks = chain([start], blocks)
    if SERVER_SENT_EVENTS.match(start):
        return _data_of_events(blocks)
    return json_records(path.name, start, blocks) if is_json(start) else table_rows(blocks, score)


def is_json(start: str) -> bool:
    return bool(ARRAY.match(start) or OBJECT_LINE.match(start)) or not start.strip()


def json_records(name: str, start: str, blocks: Iterable[str]) -> Iterator[tuple[int, Any]]:
    """`start` is the first of the blocks of the file of this name."""
    return json_lines(blocks) if is_json_lines(name, start) else json_documents(blocks)


def is_json_lines(name: str, start: str) -> bool:
    return not (ARRAY.match(start) or OPEN_OBJECT.match(start)) and bool(is_json(start) or JSON_LINES.search(name))


def _data_of_events(blocks: Iterable[str]) -> Iterator[tuple[int, Any]]:
    """The JSON in a saved stream of server-sent events, where each event has it on one line."""
    for number, line in lines_of(blocks, LONGEST_RECORD):
        data = line.removeprefix("data:").strip()
        if data and data != "[DONE]" and not line.startswith((":", "event:", "id:", "retry:")):
            yield number, parsed(data)

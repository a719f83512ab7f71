"""Tells a file of records by its content, and streams it."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from tokenserve.plaintext import text_blocks
from tokenserve.records.json_values import json_documents, json_lines
from tokenserve.records.tables import HeaderScore, table_rows

ARRAY = re.compile(r"\s*\[\s*(?:[{\]]|$)")
# The first line of an object that goes on, as opposed to a line of JSON Lines, whole or damaged.
OPEN_OBJECT = re.compile(r"\s*\{(?:[^\r\n]*[{\[,:])?[ \t]*[\r\n]")
# A log may start with a damaged line, or with a program's own output.
OBJECT_LINE = re.compile(r'\s*\{|(?:[^\r\n]*[\r\n]+){1,5}?\{"[^"]')


def records_in(
    path: Path, score: HeaderScore, charset: str | None = None, keeps_spaces: bool = False
) -> Iterator[tuple[int, Any]]:
    """Each record with its number: its line, or its place in JSON that is not JSON Lines. It may be `Damaged`."""
    blocks = text_blocks(path, charset)
    start = next(blocks, "")
    blocks = chain([start], blocks)
    if ARRAY.match(start) or OPEN_OBJECT.match(start):
        return json_documents(blocks)
    if OBJECT_LINE.match(start) or not start.strip():
        return json_lines(blocks)
    return table_rows(blocks, score, keeps_spaces)

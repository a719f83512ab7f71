"""Streams a corpus as texts of bounded size: files, folders, standard input, gzip and JSON Lines."""

import json
import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from tokenserve.errors import (
    BinaryFile,
    InvalidCorpus,
    MissingCorpusField,
    UnreadableText,
    WrongCorpusEncoding,
    WrongEncoding,
    excerpt,
)
from tokenserve.plaintext import BLOCK_BYTES, files_under, lines_of, text_blocks

MAX_RECORD_CHARS = 64 << 20
JSON_LINES = re.compile(r"\.(jsonl|ndjson)(\.gz)?$", re.IGNORECASE)
# Where a block may end without changing its words, in order of preference.
CUTS = (re.compile(r".*\S\r?\n(?=\S)", re.DOTALL), re.compile(r".*\S(?=\s)", re.DOTALL))


class TrainingWarning(UserWarning):
    pass


def read_corpus(
    paths: Iterable[Path], field: str | list[str] | None = None, charset: str | None = None, skip: Collection[Path] = ()
) -> Iterator[str]:
    """With `field`, a dotted path, every file is JSON Lines. Without it, .jsonl files are read for "text"."""
    field = field[0] if isinstance(field, list) else field
    for given in paths:
        for path in files_under(given):
            if path != given and path.resolve() in [each.resolve() for each in skip]:
                continue
            try:
                blocks = text_blocks(path, charset)
                if field or JSON_LINES.search(path.name):
                    lines = lines_of(blocks, MAX_RECORD_CHARS)
                    yield from (_field_of(line, field or "text", number) for number, line in lines if line.strip())
                else:
                    yield from _between_words(blocks)
            except InvalidCorpus as error:
                raise error.prefixed(f"{path}: ") from None
            except UnreadableText as error:
                if not isinstance(error, BinaryFile) or path == given:
                    kind = WrongCorpusEncoding if isinstance(error, WrongEncoding) else InvalidCorpus
                    raise kind(f"{path}: {error.cause}", remedy=error.remedy) from None
                warnings.warn(f"{path} was skipped: {error}", TrainingWarning, stacklevel=2)


def _between_words(blocks: Iterable[str]) -> Iterator[str]:
    held = ""
    for block in blocks:
        held += block
        if len(held) > BLOCK_BYTES // 4:
            cut = next((found.end() for pattern in CUTS if (found := pattern.match(held))), len(held))
            yield held[:cut]
            held = held[cut:]
    yield held


def _field_of(line: str, field: str, number: int) -> str:
    try:
        value: Any = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise InvalidCorpus(f"line {number:,} is not JSON ({getattr(error, 'msg', 'too large')})") from None
    for key in [field] if isinstance(value, dict) and field in value else field.split("."):
        if not isinstance(value, dict) or key not in value:
            found = f"; it has {excerpt(', '.join(value))}" if isinstance(value, dict) else ""
            raise MissingCorpusField(
                f"line {number:,} has no field {excerpt(field)}{found}", remedy="name the right one with field="
            )
        value = value[key]
    if not isinstance(value, str | None):
        raise InvalidCorpus(f"on line {number:,}, {excerpt(field)} is not text")
    return value or ""

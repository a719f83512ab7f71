"""Streams a corpus as texts of bounded size: files, folders, standard input, gzip and JSON Lines."""

import codecs
import gzip
import io
import json
import re
import sys
import warnings
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import IO, Any

from tokenserve.errors import InvalidCorpus, UnreadableText, excerpt
from tokenserve.plaintext import STANDARD_INPUT, encoding_of, files_under, looks_binary, unreadable

BLOCK_BYTES = 1 << 20
MAX_RECORD_CHARS = 64 << 20
JSON_LINES = re.compile(r"\.(jsonl|ndjson)(\.gz)?$", re.IGNORECASE)
# Where a block may end without changing its words, in order of preference.
CUTS = (re.compile(r".*\S\r?\n(?=\S)", re.DOTALL), re.compile(r".*\S(?=\s)", re.DOTALL))


class TrainingWarning(UserWarning):
    pass


class _Binary(InvalidCorpus):
    pass


def read_corpus(
    paths: Iterable[Path], field: str | None = None, charset: str | None = None, skip: Path | None = None
) -> Iterator[str]:
    """With `field`, a dotted path, every file is JSON Lines. Without it, .jsonl files are read for "text"."""
    for given in paths:
        for path in files_under(given):
            if skip is not None and path != given and path.resolve() == skip.resolve():
                continue
            try:
                blocks = _text_blocks(path, charset)
                if field or JSON_LINES.search(path.name):
                    yield from _records(blocks, field or "text")
                else:
                    yield from _between_words(blocks)
            except (OSError, EOFError, zlib.error, UnreadableText, InvalidCorpus) as error:
                if not isinstance(error, _Binary) or path == given:
                    raise InvalidCorpus(f"{path}: {getattr(error, 'strerror', None) or error}") from None
                warnings.warn(f"{path} was skipped: {error}", TrainingWarning, stacklevel=2)


def _text_blocks(path: Path, charset: str | None) -> Iterator[str]:
    with ExitStack() as stack:
        raw = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
        is_gzip = isinstance(raw, io.BufferedReader) and raw.peek(2).startswith(b"\x1f\x8b")
        stream: IO[bytes] | gzip.GzipFile = stack.enter_context(gzip.GzipFile(fileobj=raw)) if is_gzip else raw
        start = stream.read(BLOCK_BYTES)
        if looks_binary(start):
            raise _Binary("it is binary, not text")
        encoding, position = encoding_of(start, charset), 0
        decoder = codecs.getincrementaldecoder(encoding)()
        for block in chain([start], iter(lambda: stream.read(BLOCK_BYTES), b""), [b""]):
            try:
                yield decoder.decode(block, final=not block)
            except UnicodeDecodeError as error:
                raise unreadable(encoding, position + error.start) from None
            position += len(block)


def _between_words(blocks: Iterable[str]) -> Iterator[str]:
    held = ""
    for block in blocks:
        held += block
        if len(held) > BLOCK_BYTES // 4:
            cut = next((found.end() for pattern in CUTS if (found := pattern.match(held))), len(held))
            yield held[:cut]
            held = held[cut:]
    yield held


def _records(blocks: Iterable[str], field: str) -> Iterator[str]:
    held, number = "", 0
    for block in chain(blocks, ["\n"]):
        *lines, held = (held + block.replace("\r\n", "\n").replace("\r", "\n")).split("\n")
        if len(held) > MAX_RECORD_CHARS:
            raise InvalidCorpus(f"line {number + len(lines) + 1:,} is over {MAX_RECORD_CHARS:,} characters long")
        for line in lines:
            number += 1
            if line.strip():
                yield _field_of(line, field, number)


def _field_of(line: str, field: str, number: int) -> str:
    try:
        value: Any = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise InvalidCorpus(f"line {number:,} is not JSON ({getattr(error, 'msg', 'too large')})") from None
    for key in [field] if isinstance(value, dict) and field in value else field.split("."):
        if not isinstance(value, dict) or key not in value:
            found = f"; it has {excerpt(', '.join(value))}" if isinstance(value, dict) else ""
            raise InvalidCorpus(
                f"line {number:,} has no field {excerpt(field)}{found}; name the right one with --field"
            )
        value = value[key]
    if not isinstance(value, str | None):
        raise InvalidCorpus(f"on line {number:,}, {excerpt(field)} is not text")
    return value or ""

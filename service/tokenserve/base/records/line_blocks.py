"""JSON Lines in blocks of bytes, so that many threads can each take the texts out of one."""

import zlib
from collections.abc import Iterator
from pathlib import Path

from tokenserve.base.compression import decompressed
from tokenserve.base.records import file_names
from tokenserve.base.records.columns import holds_chats
from tokenserve.base.records.data_sets import ReadingOptions
from tokenserve.base.records.json_strings import PADDING, field_strings
from tokenserve.base.records.json_values import LONGEST_RECORD

BLOCK_BYTES = 512 << 10


class NeedsFullReader(Exception):
    """The file has something unusual or wrong in it. `DataReader` will read it, or say what is wrong."""


def field_for_blocks(path: Path, options: ReadingOptions) -> str | None:
    """The field to give `texts_in`, if the file is worth trying. A pipe is not, as it cannot be read again."""
    is_json = file_names.JSON_LINES.search(path.name) or file_names.JSON.search(path.name)
    if is_json and len(options.fields) == 1 and options.charset is None and path.is_file():
        return options.fields[0]
    return None


def line_blocks(path: Path) -> Iterator[bytes]:
    """Each has whole lines, and then the padding that `field_strings` needs."""
    try:
        with path.open("rb") as raw, decompressed(raw) as stream:
            held: list[bytes | memoryview] = []
            while block := stream.read(BLOCK_BYTES):
                if end := block.rfind(b"\n") + 1:
                    yield b"".join([*held, memoryview(block)[:end], PADDING])
                    held = []
                held.append(block[end:])
                if len(held) * BLOCK_BYTES >= LONGEST_RECORD:
                    raise NeedsFullReader
            yield b"".join([*held, PADDING])
    except (OSError, EOFError, zlib.error):
        raise NeedsFullReader from None


def texts_in(block: bytes, field: str) -> tuple[memoryview, bytes, int]:
    """What `field_strings` gives, if the strings are sure to be texts. A string may also be the JSON of a chat."""
    if (found := field_strings(block, field.encode(errors="surrogateescape"))) is None:
        raise NeedsFullReader
    data, offsets, _ = found
    if ends := memoryview(offsets).cast("q")[1:]:
        first = str(data[: next(filter(None, ends), 0)], errors="replace")
        if not first or holds_chats(first, field):
            raise NeedsFullReader
    return found

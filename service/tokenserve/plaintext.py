"""Bytes to text, however the file was saved. The one place that decides an encoding."""

import codecs
import gzip
import io
import json
import sys
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import IO

from tokenserve.errors import BinaryFile, UnreadableText, WrongEncoding, excerpt

STANDARD_INPUT = Path("-")
GZIP_MAGIC = b"\x1f\x8b"
BLOCK_BYTES = 1 << 20
SNIFFED_BYTES = 4096
MARKED_ENCODINGS = ("utf-8-sig", "utf-16", "utf-32")
# Legacy encodings are left out: almost any bytes are valid in them, so a wrong guess would give a plausible count.
DETECTED_ENCODINGS = (*MARKED_ENCODINGS, "utf-8", "utf-16-le", "utf-16-be")
# Python has codecs that are not character sets, and some that take quadratic time.
NOT_CHARSETS = {"idna", "punycode", "raw-unicode-escape", "undefined", "unicode-escape"}


def decode_text(data: bytes, declared: str | None = None) -> str:
    r"""The text without its byte-order mark. Line ends are kept. A mark wins over a declared charset.

    >>> decode_text(b"\xff\xfeh\0i\0"), decode_text(b"caf\xe9", "cp1252")
    ('hi', 'café')
    """
    return _decode(data, _detected_encoding(data) if declared is None else _declared_encoding(data, declared))


def decode_document(data: bytes) -> str:
    r"""As `decode_text`, for JSON, TOML, templates and vocabularies.

    These start with a mark or with ASCII, so their first bytes tell the encoding. That spares a server's start the
    time and the memory that chardet takes.

    >>> decode_document(b"{\0}\0")
    '{}'
    """
    return _decode(data, json.detect_encoding(data))


def _decode(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        raise _wrong_encoding(encoding, error, len(data)) from None


def _detected_encoding(start: bytes) -> str:
    # The import is slow, and programs that read no text should not pay for it.
    import chardet

    found = chardet.detect(
        start,
        max_bytes=SNIFFED_BYTES,
        include_encodings=DETECTED_ENCODINGS,
        no_match_encoding="utf-8",
        compat_names=False,
    )
    # chardet names no encoding for what it takes to be binary, which includes UTF-8 with control characters.
    return found["encoding"] or "utf-8"


def _declared_encoding(start: bytes, declared: str) -> str:
    # chardet overlooks a mark when damaged text follows it, and the standard library does not.
    if (marked := json.detect_encoding(start)) in MARKED_ENCODINGS:
        return marked
    name = _checked_charset(declared)
    if name == "utf-16":
        # The name leaves the byte order open.
        return "utf-16-be" if "utf-16-be" in (marked, _detected_encoding(start)) else "utf-16-le"
    # Python's streaming decoder refuses plain "utf-32" without a mark.
    return "utf-32-le" if name == "utf-32" else name


def _checked_charset(declared: str) -> str:
    try:
        name = codecs.lookup(declared).name
        if name not in NOT_CHARSETS:
            b"a".decode(name, "ignore")
            return name
    except (LookupError, ValueError):
        pass
    raise UnreadableText(f"{excerpt(declared)} is not a known character set", remedy="use UTF-8")


def _wrong_encoding(encoding: str, error: UnicodeDecodeError, bytes_read: int) -> WrongEncoding:
    # A decoder drops the mark and holds bytes over between blocks, so only the end of what it saw is a known place.
    position = bytes_read - len(error.object) + error.start
    name = encoding.removesuffix("-sig").upper()
    cause = f"the text is not {name} at byte {position:,}"
    return WrongEncoding(cause, remedy="save it as UTF-8, or name its encoding")


def _looks_binary(start: bytes, encoding: str) -> bool:
    text = start[:SNIFFED_BYTES].decode(encoding, "ignore")
    # An array of 16-bit numbers, such as token ids, is valid UTF-16 too, but some of them stand for no character.
    is_numbers = encoding in ("utf-16-le", "utf-16-be") and any(
        char <= "\uffff" and unicodedata.category(char) == "Cn" for char in set(text)
    )
    return is_numbers or "\0" in text or start.startswith(b"%PDF-")


def files_under(path: Path) -> Iterator[Path]:
    """A file itself, or a folder's files in a repeatable order, without the hidden ones or linked folders."""
    if path == STANDARD_INPUT or not path.is_dir():
        yield path
        return
    for child in sorted(path.iterdir()):
        if not child.name.startswith(".") and (child.is_file() or (child.is_dir() and not child.is_symlink())):
            yield from files_under(child)


def utf8_size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="surrogatepass"))


def text_blocks(path: Path, charset: str | None = None, allow_binary: bool = False) -> Iterator[str]:
    """Streams a file, gzipped or not, or standard input. Whatever goes wrong is UnreadableText."""
    try:
        with ExitStack() as stack:
            raw = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
            is_gzip = isinstance(raw, io.BufferedReader) and raw.peek(2).startswith(GZIP_MAGIC)
            stream = stack.enter_context(gzip.GzipFile(fileobj=raw)) if is_gzip else raw
            yield from _decoded(stream, charset, allow_binary)
    except (OSError, EOFError, zlib.error) as error:
        raise UnreadableText(getattr(error, "strerror", None) or str(error)) from None


def _decoded(stream: IO[bytes] | gzip.GzipFile, charset: str | None, allow_binary: bool) -> Iterator[str]:
    start = stream.read(BLOCK_BYTES)
    detected = _detected_encoding(start)
    if not allow_binary and _looks_binary(start, detected):
        raise BinaryFile("it is binary, not text")
    encoding = detected if charset is None else _declared_encoding(start, charset)
    decoder, bytes_read = codecs.getincrementaldecoder(encoding)(), 0
    for block in chain([start], iter(lambda: stream.read(BLOCK_BYTES), b""), [b""]):
        bytes_read += len(block)
        try:
            yield decoder.decode(block, final=not block)
        except UnicodeDecodeError as error:
            raise _wrong_encoding(encoding, error, bytes_read) from None


def lines_of(blocks: Iterable[str], longest: int) -> Iterator[tuple[int, str]]:
    """Each line with its number, whichever way lines end."""
    newlines, held, number = io.IncrementalNewlineDecoder(None, translate=True), "", 0
    for block in chain(blocks, ["\n"]):
        *lines, held = (held + newlines.decode(block)).split("\n")
        yield from enumerate(lines, number + 1)
        number += len(lines)
        if len(held) > longest:
            raise UnreadableText(f"line {number + 1:,} is over {longest:,} characters long")

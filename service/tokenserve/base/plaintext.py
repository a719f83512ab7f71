"""Bytes to text, however the file was saved. The one place that decides an encoding."""

import codecs
import io
import json
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import IO

from tokenserve.base.compression import decompressed
from tokenserve.errors import BinaryFile, UnreadableText, WrongEncoding, excerpt

STANDARD_INPUT = Path("-")
BLOCK_BYTES = 1 << 20
SNIFFED_BYTES = 4096
MARKED_ENCODINGS = ("utf-8-sig", "utf-16", "utf-32")
# Python has codecs that are not character sets, and some that take quadratic time.
NOT_CHARSETS = {"idna", "punycode", "raw-unicode-escape", "undefined", "unicode-escape"}
# Where a block may end without changing its words, in order of preference.
WORD_ENDS = (re.compile(r".*\S\r?\n(?=\S)", re.DOTALL), re.compile(r".*\S(?=\s)", re.DOTALL))
NAME_IT = "save it as UTF-8, or name its encoding"


def encoding_of(start: bytes, declared: str | None = None) -> str:
    """A byte-order mark wins, and then a declared charset. Otherwise `json.detect_encoding` decides."""
    if (found := json.detect_encoding(start)) in MARKED_ENCODINGS:
        return found
    if declared is not None:
        name = _checked_charset(declared)
        # These two names leave the byte order open. Windows and browsers mean little-endian by them.
        return name if name not in ("utf-16", "utf-32") else found if found == f"{name}-be" else f"{name}-le"
    # That function is right only for text that starts in Latin and has no NUL, so any other must name its encoding.
    text = start[:SNIFFED_BYTES].decode(found, "replace")
    if "\0" in text or (found != "utf-8" and max(text[:4]) > "\xff"):
        raise _needs_encoding()
    return found


def _needs_encoding() -> BinaryFile:
    return BinaryFile("it is binary, has a NUL in it, or is UTF-16 with no byte-order mark", remedy=NAME_IT)


def _checked_for_nul(text: str, encoding: str, declared: str | None) -> str:
    """UTF-16 in Thai or Russian can be valid UTF-8, and only a NUL shows it, however late that comes."""
    if declared is None and encoding not in MARKED_ENCODINGS and "\0" in text:
        raise _needs_encoding()
    return text


def decode_text(data: bytes | bytearray, declared: str | None = None) -> str:
    """The text without its byte-order mark. Line ends are kept."""
    encoding = encoding_of(bytes(data[:SNIFFED_BYTES]), declared)
    return _checked_for_nul(_decoded_whole(data, encoding), encoding, declared)


def decode_vocabulary(data: bytes) -> str:
    """A vocabulary may have a NUL as a token, and its format shows whether it was read right."""
    return _decoded_whole(data, json.detect_encoding(data))


def _decoded_whole(data: bytes | bytearray, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        raise _wrong_encoding(encoding, error, len(data)) from None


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
    return WrongEncoding(cause, remedy=NAME_IT)


def _looks_binary(start: bytes, encoding: str) -> bool:
    return start.startswith(b"%PDF-") or "\0" in start[:SNIFFED_BYTES].decode(encoding, "ignore")


def utf8_size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="surrogatepass"))


def text_blocks(path: Path, charset: str | None = None, allow_binary: bool = False) -> Iterator[str]:
    """Streams a file, compressed or not, or standard input. Whatever goes wrong is UnreadableText."""
    if path == STANDARD_INPUT and sys.stdin is None:
        raise UnreadableText("standard input is closed")
    try:
        with ExitStack() as stack:
            raw = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
            yield from _decoded(stack.enter_context(decompressed(raw)), charset, allow_binary)
    except (OSError, EOFError, zlib.error) as error:
        raise UnreadableText(getattr(error, "strerror", None) or str(error)) from None


def text_of_file(content: bytes | bytearray) -> str:
    """What `text_blocks` gives for a file that holds these bytes and is not compressed."""
    return "".join(_decoded(io.BytesIO(content), None, allow_binary=False))


def _decoded(stream: IO[bytes], charset: str | None, allow_binary: bool) -> Iterator[str]:
    start = stream.read(BLOCK_BYTES)
    encoding = encoding_of(start, charset)
    if not allow_binary and _looks_binary(start, encoding):
        raise BinaryFile("it is binary, not text", remedy=NAME_IT)
    decoder, bytes_read = codecs.getincrementaldecoder(encoding)(), 0
    for block in chain([start], iter(lambda: stream.read(BLOCK_BYTES), b""), [b""]):
        bytes_read += len(block)
        try:
            yield _checked_for_nul(decoder.decode(block, final=not block), encoding, charset)
        except UnicodeDecodeError as error:
            raise _wrong_encoding(encoding, error, bytes_read) from None


def between_words(blocks: Iterable[str], size: int) -> Iterator[str]:
    """The same text, cut after a line or a word whenever more than `size` characters have gathered."""
    held = ""
    for block in blocks:
        held += block
        if len(held) > size:
            cut = next((found.end() for pattern in WORD_ENDS if (found := pattern.match(held))), len(held))
            yield held[:cut]
            held = held[cut:]
    yield held


def lines_of(blocks: Iterable[str], longest: int) -> Iterator[tuple[int, str]]:
    """Each line with its number, whichever way lines end."""
    newlines, held, number = io.IncrementalNewlineDecoder(None, translate=True), "", 0
    for block in chain(blocks, ["\n"]):
        *lines, held = (held + newlines.decode(block)).split("\n")
        yield from enumerate(lines, number + 1)
        number += len(lines)
        if len(held) > longest:
            raise UnreadableText(f"line {number + 1:,} is over {longest:,} characters long")


def lines_with_ends(blocks: Iterable[str], longest: int) -> Iterator[str]:
    """Each line as it is written, for a reader that has line ends inside its values."""
    held = ""
    for block in blocks:
        # The last line may go on in the next block, if only with the second half of its line end.
        *lines, held = io.StringIO(held + block, newline="").readlines() or [""]
        yield from lines
        if len(held) > longest:
            raise UnreadableText(f"a line is over {longest:,} characters long")
    if held:
        yield held

"""The texts that a command is given: files, folders, or standard input."""

import gzip
import sys
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import typer

from tokenserve.errors import TokenserveError, UnreadableText
from tokenserve.plaintext import STANDARD_INPUT, decode_text, files_under, looks_binary


class Inputs:
    """Reports what it cannot read and goes on, as wc does; `finish` then sets the exit status."""

    def __init__(self, paths: Sequence[Path] | None, charset: str | None = None) -> None:
        self._paths = paths or [STANDARD_INPUT]
        self._charset = charset
        self._failed = False

    def __iter__(self) -> Iterator[tuple[str, str]]:
        for given in self._paths:
            for path in files_under(given):
                try:
                    data = _contents(path)
                    if path != given and looks_binary(data):
                        print(f"tokenserve: {path}: skipped, as it is not text", file=sys.stderr)
                        continue
                    yield str(path), decode_text(data, self._charset)
                except (OSError, UnreadableText, EOFError, zlib.error) as error:
                    self.report(str(path), error)

    def report(self, name: str, error: TokenserveError | Exception) -> None:
        hint = " with --charset" if isinstance(error, UnreadableText) and "name its encoding" in str(error) else ""
        print(f"tokenserve: {name}: {getattr(error, 'strerror', None) or error}{hint}", file=sys.stderr)
        self._failed = True

    def finish(self) -> None:
        if self._failed:
            raise typer.Exit(1)


def _contents(path: Path) -> bytes:
    data = sys.stdin.buffer.read() if path == STANDARD_INPUT else path.read_bytes()
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


def write(data: str | bytes) -> None:
    """Output is UTF-8 with its line ends untouched, whatever the locale."""
    sys.stdout.buffer.write(data.encode(errors="surrogateescape") if isinstance(data, str) else data)

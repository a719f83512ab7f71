"""The texts that a command is given: files, folders, or standard input."""

import gzip
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import monotonic

import typer

from tokenserve.errors import TokenserveError, UnreadableText
from tokenserve.plaintext import STANDARD_INPUT, decode_text, files_under, looks_binary

SECONDS_BETWEEN_LINES = 10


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


@contextmanager
def progress() -> Iterator[Callable[[str, int, int | None], None]]:
    """A bar on a terminal; elsewhere, a line now and then."""
    from rich.console import Console
    from rich.progress import Progress as Display

    with Display(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as display:
        task, last_line = display.add_task("Reading", total=None), monotonic()

        def show(stage: str, done: int, total: int | None) -> None:
            nonlocal last_line
            text = f"{stage} {done / 1e6:,.0f} million characters" if stage == "Reading" else stage
            if not display.disable:
                display.update(task, description=text, completed=done, total=total)
            elif monotonic() - last_line > SECONDS_BETWEEN_LINES:
                last_line = monotonic()
                print(text + (f" {done / total:.0%}" if total else ""), file=sys.stderr)

        yield show

"""How commands write: results to standard output, and all else to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

import orjson

from tokenserve.cli.streams import STANDARD_OUTPUT, discard

SECONDS_BETWEEN_LINES = 10


def write(data: str | bytes) -> None:
    """Output is UTF-8 with its line ends untouched, whatever the locale."""
    try:
        sys.stdout.buffer.write(data.encode(errors="surrogateescape") if isinstance(data, str) else data)
    except OSError as error:
        error.filename = STANDARD_OUTPUT
        raise


def write_json(value: Any) -> None:
    write(orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE))


def printable(name: str) -> str:
    """A file's name need not be UTF-8, but JSON must be."""
    return name.encode(errors="replace").decode()


def escaped(text: str) -> str:
    r"""Text from a file, with nothing in it that a terminal would act on.

    >>> print(escaped("é\x1b[2J\n"))
    é\x1b[2J\n
    """
    return text if text.isprintable() else "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def write_table(rows: list[list[str]]) -> None:
    widths = column_widths(rows)
    for row in rows:
        write(table_line(row, widths))


def column_widths(rows: list[list[str]]) -> list[int]:
    return [max(map(len, column)) for column in zip(*rows, strict=True)]


def table_line(cells: list[str], widths: list[int], labels: int = 1) -> str:
    """The first `labels` cells stand on the left, and the numbers after them on the right."""
    left, right = map(str.ljust, cells[:labels], widths), map(str.rjust, cells[labels:], widths[labels:])
    return "  ".join([*left, *right]).rstrip() + "\n"


def dollars(amount: str | None) -> str:
    return "unpriced" if amount is None else f"${amount}"


def warn(message: str) -> None:
    _tell(f"tokenserve: {message}")


def _tell(line: str) -> None:
    """A note that cannot be written is no reason to lose the result."""
    try:
        print(line, file=sys.stderr)
    except OSError:
        discard(sys.stderr)


@contextmanager
def progress() -> Iterator[Callable[[str, int, int | None], None]]:
    """A bar on a terminal; elsewhere, a line now and then."""
    from rich.console import Console
    from rich.progress import Progress as Display

    # Rich 13 prints an empty line even for a disabled bar, unless the console is quiet.
    console = Console(stderr=True, quiet=not sys.stderr.isatty())
    with Display(console=console, transient=True, disable=console.quiet) as display:
        task, last_line = display.add_task("Reading", total=None), monotonic()

        def show(stage: str, done: int, total: int | None) -> None:
            nonlocal last_line
            text = f"{stage} {done / 1e6:,.0f} million characters" if stage == "Reading" else stage
            if not display.disable:
                display.update(task, description=text, completed=done, total=total)
            elif monotonic() - last_line > SECONDS_BETWEEN_LINES:
                last_line = monotonic()
                _tell(text + (f" {done / total:.0%}" if total else ""))

        yield show

"""How commands write: results to standard output, and all else to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic
from typing import Any

import orjson

from tokenserve.cli.streams import STANDARD_OUTPUT, discard

SECONDS_BEFORE_BAR, SECONDS_BETWEEN_LINES = 0.1, 10

Show = Callable[[str, int, int | None], None]  # It is given a stage, how much of that is done, and the total.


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
def progress() -> Iterator[Show]:
    """A bar on a terminal; elsewhere, a line now and then. A quick job gets neither, and so does not import rich."""
    last_line, is_terminal = monotonic(), sys.stderr.isatty()
    show_on_bar: Show | None = None

    def show(stage: str, done: int, total: int | None) -> None:
        nonlocal last_line, show_on_bar
        text = f"{stage} {done / 1e6:,.0f} million characters" if stage == "Reading" else stage
        if is_terminal and monotonic() - last_line > SECONDS_BEFORE_BAR:
            show_on_bar = show_on_bar or stack.enter_context(_bar())
            show_on_bar(text, done, total)
        elif monotonic() - last_line > SECONDS_BETWEEN_LINES:
            last_line = monotonic()
            _tell(text + (f" {done / total:.0%}" if total else ""))

    with ExitStack() as stack:
        yield show


@contextmanager
def _bar() -> Iterator[Show]:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as display:
        task = display.add_task("Reading", total=None)
        yield lambda text, done, total: display.update(task, description=text, completed=done, total=total)

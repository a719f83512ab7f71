"""CSV as people and spreadsheets save it: with any usual separator, and perhaps with a title above the header."""

import csv
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from tokenserve.errors import UnreadableText, excerpt
from tokenserve.plaintext import lines_with_ends
from tokenserve.records.json_values import LONGEST_RECORD, Damaged

SEPARATORS = ",;\t|"
MOST_LINES_ABOVE_HEADER = 30

# Rates a row as the header. It gives 0 for one that cannot be.
HeaderScore = Callable[[list[str]], int]


class NoHeader(UnreadableText):
    """None of a table's first lines has the columns that are wanted."""

    def __init__(self, first_line: str) -> None:
        super().__init__(f"it starts with {excerpt(first_line)}")
        self.first_line = first_line


def table_rows(blocks: Iterable[str], score: HeaderScore, keeps_spaces: bool = False) -> Iterator[tuple[int, Any]]:
    """Each row as a dict by column, with the number of its first line. Empty rows are left out.

    With `keeps_spaces`, spaces at the start of a cell are its own, unless the header has one after each separator too.
    """
    csv.field_size_limit(LONGEST_RECORD)
    lines = lines_with_ends(blocks, LONGEST_RECORD)
    top = list(islice(lines, MOST_LINES_ABOVE_HEADER))
    above, separator = _find_header(top, score)
    skips_spaces = not keeps_spaces or f"{separator} " in top[above]
    rows = csv.reader(chain(top[above:], lines), delimiter=separator, skipinitialspace=skips_spaces, strict=True)
    columns: list[str] = []
    while True:
        number = above + rows.line_num + 1
        try:
            cells = next(rows)
        except StopIteration:
            return
        except csv.Error as error:
            raise UnreadableText(f"the quotes of the row on line {number:,} do not match ({error})") from None
        if not columns:
            columns = _checked_columns(cells)
        elif not any(map(str.strip, cells)) and not (keeps_spaces and len(cells) == len(columns)):
            continue
        elif len(cells) > len(columns) and any(map(str.strip, cells[len(columns) :])):
            yield number, Damaged("the row has more cells than the header; a cell with a separator in it needs quotes")
        else:
            yield number, dict(zip(columns, cells, strict=False))


def header_cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _find_header(lines: list[str], score: HeaderScore) -> tuple[int, str]:
    """The first of the lines that rate best, and its separator."""
    best, found = 0, None
    for index, line in enumerate(lines):
        for separator in SEPARATORS:
            if (rating := score(header_cells(line, separator))) > best:
                best, found = rating, (index, separator)
    if found is None:
        raise NoHeader(next((line.strip() for line in lines if line.strip()), ""))
    return found


def _checked_columns(cells: list[str]) -> list[str]:
    columns = [unicodedata.normalize("NFC", cell.strip()) for cell in cells]
    while not columns[-1]:
        columns.pop()
    seen = set()
    for column in filter(None, columns):
        if column in seen:
            raise UnreadableText(f"two columns are named {excerpt(column)}", remedy="rename one")
        seen.add(column)
    return columns

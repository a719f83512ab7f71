"""CSV as people and spreadsheets save it: with any usual separator, and perhaps with a title above the header."""

import csv
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from tokenserve.base.plaintext import lines_with_ends
from tokenserve.base.records.file_names import TSV
from tokenserve.base.records.json_values import LONGEST_RECORD, Damaged
from tokenserve.base.records.quoting import tell_quoting
from tokenserve.errors import UnreadableText, excerpt

SEPARATORS = ",;\t|"
MOST_LINES_ABOVE_HEADER = 30

# Rates a row as the header. It gives 0 for one that cannot be.
HeaderScore = Callable[[list[str]], int]


class NoHeader(UnreadableText):
    """None of a table's first lines has the columns that are wanted."""

    def __init__(self, first_line: str) -> None:
        super().__init__(f"it starts with {excerpt(first_line)}")
        self.first_line = first_line


def separators_for(name: str) -> str:
    """A table of one column does not show its separator, and then the first of these is taken."""
    return "\t" + SEPARATORS.replace("\t", "") if TSV.search(name) else SEPARATORS


def table_rows(
    blocks: Iterable[str],
    score: HeaderScore,
    separators: str = SEPARATORS,
    holds_texts: bool = False,
    quotes: bool | None = None,
) -> Iterator[tuple[int, Any]]:
    """Each row as a dict by column, with the number of its first line. Empty rows are left out.

    With `holds_texts`, every character counts, so spaces at the start of a cell are its own, unless the header has one
    after each separator too. `quotes` says whether cells are quoted. Only a table with tabs needs to be told.
    """
    csv.field_size_limit(LONGEST_RECORD)
    lines = lines_with_ends(blocks, LONGEST_RECORD)
    top = list(islice(lines, MOST_LINES_ABOVE_HEADER))
    above, separator = find_header(top, score, separators)
    if quotes is None and (separator != "\t" or '"' in top[above]):
        quotes = True
    table = _Table(separator, not holds_texts or f"{separator} " in top[above], holds_texts)
    rows = table.rows(chain(top[above:], lines), above + 1, quotes)
    columns = _checked_columns(next(rows)[1])
    for number, cells in rows:
        if not any(map(str.strip, cells)) and not (holds_texts and len(cells) == len(columns)):
            continue
        if len(cells) > len(columns) and any(map(str.strip, cells[len(columns) :])):
            yield number, Damaged("the row has more cells than the header; a cell with a separator in it needs quotes")
        elif len(cells) < len(columns) and table.seemed_unquoted:
            yield number, Damaged("the row has fewer cells than the header, in a table that seemed to have no quoting")
        else:
            yield number, dict(zip(columns, cells, strict=False))


@dataclass
class _Table:
    separator: str
    skips_spaces: bool
    holds_texts: bool
    seemed_unquoted: bool = False

    def rows(self, lines: Iterator[str], first: int, quotes: bool | None) -> Iterator[tuple[int, list[str]]]:
        if quotes is None:
            # Both readings agree as far as the first quote.
            width = 0
            for line in lines:
                if '"' in line:
                    quotes, lines = tell_quoting(chain([line], lines), first, width, self.holds_texts)
                    self.seemed_unquoted = not quotes
                    break
                cells = line.rstrip("\r\n").split(self.separator) if line.strip("\r\n") else []
                yield first, [cell.lstrip(" ") for cell in cells] if self.skips_spaces else cells
                first, width = first + 1, width or len(cells)
        quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
        rows = csv.reader(
            lines, delimiter=self.separator, skipinitialspace=self.skips_spaces, quoting=quoting, strict=True
        )
        number = first
        try:
            for cells in rows:
                yield number, cells
                number = first + rows.line_num
        except csv.Error as error:
            raise UnreadableText(f"the quotes of the row on line {number:,} do not match ({error})") from None


def header_cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def find_header(lines: list[str], score: HeaderScore, separators: str) -> tuple[int, str]:
    """The first of the lines that rate best, and its separator."""
    best, found = 0, None
    for index, line in enumerate(lines[:MOST_LINES_ABOVE_HEADER]):
        for separator in separators:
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

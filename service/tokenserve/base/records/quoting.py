"""Whether a tab-separated table quotes its cells.

Spreadsheets and pandas quote as CSV does. Databases and many corpora do not, and there a quote is part of the text.
"""

import csv
from collections.abc import Iterator
from itertools import chain

from tokenserve.errors import UnreadableText

LOOKAHEAD_CHARS = 1 << 20


class UnclearQuotes(UnreadableText):
    """A table can be read both with quoting and without, and the texts differ."""


def tell_quoting(lines: Iterator[str], number: int, width: int, minds_quotes: bool) -> tuple[bool, Iterator[str]]:
    """Whether the rows are quoted, by the first that only one kind of writer could have made, and the lines again.

    `number` is that of the first line, and `width` is the header's. Without `minds_quotes`, it is enough that both
    readings give the same rows.

    >>> [tell_quoting(iter([line]), 2, 2, True)[0] for line in ('1\\t"Hello" she said', '1\\t"A 5"" disk"')]
    [False, True]
    """
    seen: list[str] = []

    def recorded() -> Iterator[str]:
        for line in lines:
            seen.append(line)
            yield line

    rows = csv.reader(recorded(), delimiter="\t", strict=True)
    size, has_bare_quotes, doubtful = 0, False, None
    while size < LOOKAHEAD_CHARS:
        first = len(seen)
        try:
            cells = next(rows)
        except StopIteration:
            break
        except csv.Error:
            cells = None
        text = "".join(row := seen[first:])
        size += len(text)
        if cells == text.rstrip("\r\n").split("\t") or cells == []:
            # This is weak evidence, since some writers quote only a cell that has a tab or a line end.
            has_bare_quotes = has_bare_quotes or '"' in text
        elif any(line.count("\t") != width - 1 for line in row if line.strip("\r\n")):
            return True, chain(seen, lines)
        elif cells is None or len(cells) != width:
            return False, chain(seen, lines)
        elif '""' in text and len(row) == 1:
            return True, chain(seen, lines)
        elif minds_quotes or len(row) > 1:
            doubtful = doubtful or number + first
    if doubtful and not has_bare_quotes:
        cause = f"the quotes on line {doubtful:,} may be part of the text, or may only enclose a cell"
        raise UnclearQuotes(cause, remedy="save it as CSV")
    return not has_bare_quotes, chain(seen, lines)

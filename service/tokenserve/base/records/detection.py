"""Whether a file is a data set, and which of its fields is plainly the text, when the user has named none."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from tokenserve.base.frozen import frozen
from tokenserve.base.plaintext import SNIFFED_BYTES, utf8_size
from tokenserve.base.records import file_names
from tokenserve.base.records.chats import is_chat
from tokenserve.base.records.fields import plain_name
from tokenserve.base.records.json_values import LONGEST_RECORD, Damaged
from tokenserve.base.records.reading import ARRAY, is_json, json_records
from tokenserve.base.records.tables import find_header, header_cells, separators_for
from tokenserve.errors import UnreadableText

TEXT_NAMES = ("text", "content", "contents", "body", "document", "passage")
WHOLE_ROW = ""  # The field of a data set whose rows are strings.
SAMPLED_ROWS = 100
# On average. A column of shorter values is more likely to hold names or labels.
LEAST_PROSE_BYTES = 24
# A field has much more text than another if it has this many times as much, not counting what an id may take in a row.
MUCH_MORE, ID_CHARS = 4, 64
SAMPLED_TABLE_CHARS = 64 << 10
# Up to this share of the rows of a table whose name says nothing may have too few cells or too many.
RAGGED_SHARE = 0.25
COLUMN_NAME = re.compile(r"(?![\d\s.+-]+$)[^\t,;|]{0,64}")
STRICT_COLUMN_NAME = re.compile(r"(?:\w[\w .:-]*)?")
EMPTY = re.compile(r"\s*+(?:\[\s*+\]\s*+)?")
FENCE_OR_COMMENT = re.compile(r"\s*(?:```|//)[^\r\n]*")
CHAT_ROW = re.compile(
    r'\s*+(?:(?:```|//|#)[^\r\n]*+\s*+)?\[?\s*+\{[^\[]{0,4096}\[\s*+\{\s*+"(?:role|content|from|value)"'
)
CHAT_TABLE = re.compile(
    r'(?:[^\n]*+\n){0,30}?(?:[^\n]*[,;\t] ?)?"?(?:messages|conversations)"?[,;\t\r\n].*?"\[\{(?:""|\')',
    re.IGNORECASE | re.DOTALL,
)
BARE_NAMES = re.compile(r'\s*+[\w .:"-]*+(?:[,;|\t](?! )[\w .:"-]*+)++[\r\n]')
LETTER = re.compile(r"[^\W\d_]")
# What programs write in a column of numbers.
NUMBER_WITH_LETTERS = re.compile(r"[-+]?(?:[\d.,]+e[-+]?\d+|nan|inf(?:inity)?)|#?n/?a|null|none", re.IGNORECASE)
# Two words, or a run of letters in a script that may have no spaces.
WORDS = re.compile(r"[^\W\d_]\S* +\S*[^\W\d_]|[^\W\0-\u0dff]{4}")


@frozen
class RowSample:
    """The fields of a data set, and its first rows."""

    names: list[str]
    rows: list[Any]
    is_doubtful: bool = False  # It may also be a text with a data set in it.

    def text_field(self) -> str | None:
        """The one with a usual name for a text, or else the only one that has words, if they are prose.

        >>> [sample_of_rows([row]).text_field() for row in ({"by": "Al", "Body": "Hi"}, {"q": "Why so?", "a": "No"})]
        ['Body', None]
        """
        if self.is_doubtful:
            return None
        if self.rows and all(isinstance(row, str) for row in self.rows):
            return WHOLE_ROW
        values = {name: [row.get(name) for row in self.rows if isinstance(row, dict)] for name in self.names}
        strings = [name for name in self.names if all(isinstance(value, str | None) for value in values[name])]
        usual = [name for name in strings if plain_name(name) in TEXT_NAMES]
        if usual := [name for name in usual if plain_name(name) == "text"] or usual:
            name = "text" if "text" in usual else usual[0]
            return name if (name == "text" or len(usual) == 1) and not self.has_much_more_than(name) else None
        worded = [name for name in self.names if any(map(_may_hold_words, values[name]))]
        # A name of several words may be the first text of a table that has no header.
        if len(worded) == 1 and (name := worded[0]) in strings and name.isidentifier() and name != "tools":
            return name if _is_prose(list(filter(None, values[name]))) else None
        return None

    def chat_field(self) -> str | None:
        """The only one that holds chats."""
        rows = [row for row in self.rows if isinstance(row, dict)]
        found = [name for name in self.names if any(is_chat(row.get(name), name) for row in rows)]
        return found[0] if len(found) == 1 and not self.is_doubtful else None

    def has_much_more_than(self, name: str) -> bool:
        """Whether another field holds much more text than this one."""
        sizes: Counter[str] = Counter()
        for row in self.rows:
            if isinstance(row, dict):
                sizes.update({key: _text_size(value) for key, value in row.items()})
        return max(sizes.values(), default=0) > MUCH_MORE * sizes[name] + ID_CHARS * len(self.rows)


def _text_size(value: Any) -> int:
    size, waiting = 0, [value]
    while waiting:
        if isinstance(value := waiting.pop(), list | dict):
            waiting += value.values() if isinstance(value, dict) else value
        elif _may_hold_words(value):
            size += len(value)
    return size


def _is_prose(values: list[str]) -> bool:
    return sum(map(utf8_size, values)) >= LEAST_PROSE_BYTES * len(values) and any(map(WORDS.search, values))


def _may_hold_words(value: Any) -> bool:
    if isinstance(value, str):
        return bool(LETTER.search(value)) and not NUMBER_WITH_LETTERS.fullmatch(value.strip())
    return isinstance(value, list | dict) and bool(value)


def sample_of_rows(rows: list[Any]) -> RowSample:
    return RowSample(list(dict.fromkeys(name for row in rows if isinstance(row, dict) for name in row)), rows)


def sampled(name: str, blocks: Iterator[str]) -> tuple[RowSample | None, Iterator[str]]:
    """A sample if the file of this name is a data set, and its blocks again."""
    start = next(blocks, "")
    if file_names.DATA_FILE.search(name) and EMPTY.fullmatch(start) and len(start) < SAMPLED_TABLE_CHARS:
        return RowSample([], []), chain([start], blocks)
    if file_names.TABLE.search(name) and not is_json(start):
        return _of_table(name, start), chain([start], blocks)
    has_json_name = bool(file_names.JSON.search(name) or file_names.JSON_LINES.search(name))
    if not (has_json_name or is_json(start)):
        table = None if file_names.TXT.search(name) else _of_nameless_table(start)
        if not (sample := _of_array_under_a_heading(start) or table):
            _refuse_damaged_chats(start)
        return sample, chain([start], blocks)
    parts = [start]
    rows, fault = _json_rows(name, start)
    # The first rows may be longer than a block.
    while sum(not isinstance(row, Damaged) for row in rows) < 2 and len(rows) < SAMPLED_ROWS:
        if sum(map(len, parts)) > LONGEST_RECORD or not (more := list(islice(blocks, len(parts)))):
            break
        parts += more
        rows, fault = _json_rows(name, "".join(parts))
    sound = [row for row in rows if not isinstance(row, Damaged)]
    if not sound and has_json_name and start.strip():
        raise fault or UnreadableText(rows[0].cause if rows else "it has no rows")
    is_data = file_names.JSON_LINES.search(name) or _are_rows(sound, has_json_name or 2 * len(sound) > len(rows))
    if not is_data and (fault or len(sound) < len(rows)):
        _refuse_damaged_chats(start)
    return sample_of_rows(sound) if is_data else None, chain(parts, blocks)


def _refuse_damaged_chats(start: str) -> None:
    """As a plain text, their keys and quotes would make a count that looks right."""
    if CHAT_ROW.match(start):
        raise UnreadableText("it starts like a data set of chats, but it is not valid JSON or JSON Lines")
    if CHAT_TABLE.match(start, 0, SNIFFED_BYTES):
        raise UnreadableText("it looks like a table of chats, but its header is unclear")


def _json_rows(name: str, text: str) -> tuple[list[Any], UnreadableText | None]:
    """The first rows, and what stopped the reading of more, which may be only that the text is cut short."""
    rows: list[Any] = []
    try:
        for _, row in islice(json_records(name, text, [text]), SAMPLED_ROWS):
            rows.append(row)
    except UnreadableText as error:
        return rows, error
    return rows, None


def _are_rows(values: list[Any], is_mostly_json: bool) -> bool:
    if not is_mostly_json or not values:
        return False
    if len(values) == 1:
        return isinstance(values[0], dict) and _is_mainly_text(values[0])
    return 2 * sum(isinstance(value, dict) for value in values) > len(values) or set(map(type, values)) == {str}


def _is_mainly_text(document: dict[str, Any]) -> bool:
    """One object is most often a document, such as a package.json. It may also be one row, or may wrap the rows."""
    name, largest = max(document.items(), key=lambda member: len(str(member[1])), default=("", None))
    if any(isinstance(value, list) and value and is_chat(value, key) for key, value in document.items()):
        return True
    if isinstance(largest, str) and 2 * len(largest) <= sum(len(str(value)) for value in document.values()):
        return False
    names = [name] if isinstance(largest, str | list | dict) else []
    if isinstance(largest, list) and largest and isinstance(largest[0], dict) and "text" not in document:
        names += largest[0]
    return any(plain_name(each) in TEXT_NAMES for each in names)


def _of_array_under_a_heading(start: str) -> RowSample | None:
    """As it is copied from a chat or a README, which may be for its texts or to be sent as it is."""
    if not (heading := FENCE_OR_COMMENT.match(start)) or not ARRAY.match(start, heading.end()):
        return None
    sample = sample_of_rows(_json_rows("", start[heading.end() :])[0])
    return replace(sample, is_doubtful=True) if sample.text_field() else None


def _of_table(name: str, start: str) -> RowSample:
    lines = _top_lines(start)
    header = _header_in(name, lines)
    above, separator = header or (0, separators_for(name)[0])
    names, *rows = _rows_in(lines[above:], separator) or [[]]
    names = [name.strip() for name in names]
    if not header or (above and len(names) == 1):
        rows = []  # The names may be a row's cells, so only a usual name can be trusted.
    return RowSample(list(filter(None, names)), [dict(zip(names, row, strict=False)) for row in rows])


def _of_nameless_table(start: str) -> RowSample | None:
    """Prose has commas too, so the header must look like one, and the rows must agree with it."""
    if not _may_have_header(start[:SNIFFED_BYTES]):
        return None
    lines = _top_lines(start)
    if not (header := _header_in("", lines)) or lines[header[0]].lstrip().startswith("|"):
        return None
    above, separator = header
    if f"{separator} " in lines[above]:
        return None
    names, *rows = _rows_in(lines[above:], separator) or [[]]
    ragged = sum(len(row) != len(names) for row in rows)
    if len(names) < 2 or not rows or ragged > RAGGED_SHARE * len(rows):
        return None
    has_title = any(line.strip() for line in lines[:above])
    is_neat = len(rows) > 1 and not ragged and not has_title and all(map(STRICT_COLUMN_NAME.fullmatch, names))
    if not (any(plain_name(name) in TEXT_NAMES for name in names) or (is_neat and sum(map(bool, names)) > 1)):
        return None
    return replace(_of_table("", start), is_doubtful=has_title)


def _may_have_header(top: str) -> bool:
    """A quick test that spares nearly every plain text the search for a header."""
    if BARE_NAMES.match(top):
        return True
    top = top.lower()
    return any(name in top and re.search(rf'{name}[" ]*[,;|\t\r\n]', top) for name in TEXT_NAMES)


def _top_lines(start: str) -> list[str]:
    return re.findall(r"[^\r\n]*(?:\r\n?|\n)|.+", start[:SAMPLED_TABLE_CHARS])


def _header_in(name: str, lines: list[str]) -> tuple[int, str] | None:
    """The first of the lines that have the most names. A title has fewer, and a row has no more."""
    separators = separators_for(name)
    if lines and [plain_name(cell) for cell in header_cells(lines[0], separators[0])] in (
        [each] for each in TEXT_NAMES
    ):
        return 0, separators[0]
    with suppress(UnreadableText, csv.Error):
        return find_header(lines, _count_of_names, separators)
    return None


def _count_of_names(cells: list[str]) -> int:
    if not any(cells) or not all(COLUMN_NAME.fullmatch(cell.strip()) for cell in cells):
        return 0
    # pandas leaves its index without a name.
    return 1 + sum(bool(cell.strip()) for cell in cells[1:])


def _rows_in(lines: list[str], separator: str) -> list[list[str]]:
    rows = (row for row in csv.reader(lines, delimiter=separator) if any(map(str.strip, row)))
    return list(islice(rows, SAMPLED_ROWS))

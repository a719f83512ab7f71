"""Reads one file: it tells each line's format, and has that format read it."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from tokenserve.base.fields import Json
from tokenserve.base.plaintext import STANDARD_INPUT
from tokenserve.base.records.json_values import Damaged
from tokenserve.base.records.reading import records_in
from tokenserve.base.records.tables import NoHeader
from tokenserve.billing.logs.formats import table
from tokenserve.billing.logs.formats.base import LogFormat
from tokenserve.billing.logs.locale_hints import LocaleHints
from tokenserve.billing.logs.options import BillOptions
from tokenserve.billing.logs.own.format import OwnLog
from tokenserve.billing.logs.own.key_roles import header_score
from tokenserve.errors import BinaryFile, InvalidLog, TokenserveError

# A file may start with ordinary lines of a format that only a later line shows.
MOST_UNDECIDED_LINES = 100
REMEMBERED_SHAPES = 256
MOST_REMEMBERED_KEYS = 300


class LogFile:
    def __init__(self, path: Path, options: BillOptions, forced: type[LogFormat] | None) -> None:
        self.path, self.options = path, options
        self.line = 0
        self._own, self._forced = OwnLog(self), forced
        self.readers: dict[type[LogFormat], LogFormat] = {OwnLog: self._own}  # With those that have been given a line.
        self._candidates = lru_cache(REMEMBERED_SHAPES)(self._find_candidates)
        self._instances: dict[type[LogFormat], LogFormat] = {OwnLog: self._own}
        self._has_other_lines = False
        self._hints: LocaleHints | None = None
        self._last_asked: Json | None = None  # With the answer of `reader_for`, which is asked twice about a line.
        self._last_reader: LogFormat | None = None

    def lines(self) -> Iterator[tuple[LogFormat, Json] | tuple[None, TokenserveError]]:
        """Each line with its format, or what is wrong with it. `line` is its number, or 0 for the whole file."""
        undecided: list[tuple[int, Json]] = []
        for count, (line, record) in enumerate(self._records(), 1):
            self.line = line
            if type(record) is not dict:
                yield None, _refusal_of(record)
            elif reader := self._instance(self._forced) if self._forced else self.reader_for(record):
                self.readers[type(reader)] = reader
                self._has_other_lines |= reader.has_other_lines
                # People add their own fields to a reply, such as its date.
                yield self._own if reader.is_often_wrapped and not self._forced else reader, record
            elif (count > MOST_UNDECIDED_LINES and not self._has_other_lines) or self._own.recognizes(record):
                yield self._own, record
            elif not self._has_other_lines:
                undecided.append((line, record))
            if count == MOST_UNDECIDED_LINES:
                yield from self._unless_ordinary(undecided)
        yield from self._unless_ordinary(undecided)

    def reader_for(self, record: Json) -> LogFormat | None:
        if record is not self._last_asked:
            find = self._candidates if len(record) <= MOST_REMEMBERED_KEYS else self._find_candidates
            found = None
            for reader in find(tuple(record)):
                if reader.recognizes(record):
                    found = reader
                    break
            self._last_asked, self._last_reader = record, found
        return self._last_reader

    def reply_reader(self, record: Json) -> LogFormat | None:
        if (reader := self.reader_for(record)) and reader.is_often_wrapped:
            return self.readers.setdefault(type(reader), reader)
        return None

    def records_again(self) -> Iterator[Json]:
        if self.path != STANDARD_INPUT and self.path.is_file():
            for _, record in self._records():
                if type(record) is dict:
                    yield record

    def hints(self) -> LocaleHints:
        self._hints = self._hints or LocaleHints(self.records_again())
        return self._hints

    def _unless_ordinary(self, lines: list[tuple[int, Json]]) -> Iterator[tuple[LogFormat, Json]]:
        """These have no usage and no named format. They may be requests."""
        if not self._has_other_lines:
            for self.line, record in lines:
                yield self._own, record
        lines.clear()

    def _find_candidates(self, keys: tuple[str, ...]) -> list[LogFormat]:
        return [self._instance(format) for format in table.formats_marked_by(keys) if format.may_have_keys(keys)]

    def _instance(self, format: type[LogFormat]) -> LogFormat:
        return self._instances.get(format) or self._instances.setdefault(format, format(self))

    def _records(self) -> Iterator[tuple[int, Any]]:
        try:
            yield from table.records_in(self.path) or records_in(self.path, self._header_score, self.options.charset)
        except TokenserveError as error:
            failure = error
        else:
            return
        yield 0, failure

    def _header_score(self, cells: list[str]) -> int:
        named = (self.options.request_field, self.options.usage_field)
        # This key marks several APIs' pages, but in a table it is more likely a team's name.
        formats = table.formats_marked_by(cell for cell in cells if cell.strip().lower() != "data")
        marked = sum(any(format.markers) for format in formats)  # An empty marker fits any line.
        return header_score(cells) + sum(cell.strip() in named for cell in cells) + marked


def _refusal_of(record: Any) -> TokenserveError:
    if isinstance(record, NoHeader):
        return InvalidLog(f"it is not JSON, or CSV with columns such as model and input_tokens; {record.cause}")
    if isinstance(record, BinaryFile):
        return InvalidLog("it is not text", remedy="save a spreadsheet as CSV, or name the encoding with --charset")
    if isinstance(record, TokenserveError):
        return record
    return InvalidLog(record.cause if isinstance(record, Damaged) else "it is not a JSON object")

"""Reads one file: it tells each line's format, and has that format read it."""

from collections.abc import Iterable, Iterator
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
from tokenserve.billing.logs.formats.own import OwnLog
from tokenserve.billing.logs.locale_hints import LocaleHints
from tokenserve.billing.logs.options import BillOptions
from tokenserve.errors import BinaryFile, InvalidLog, TokenserveError

# A file may start with ordinary lines of a format that only a later line shows.
MOST_UNDECIDED_LINES = 100
REMEMBERED_SHAPES = 256
MOST_REMEMBERED_KEYS = 300


class LogFile:
    def __init__(self, path: Path, options: BillOptions, forced: type[LogFormat] | None) -> None:
        self.path, self.options = path, options
        self.line = 0
        self.readers: dict[type[LogFormat], LogFormat] = {}  # Those that have been given a line.
        self._own, self._forced = OwnLog(self), forced
        self._candidates = lru_cache(REMEMBERED_SHAPES)(self._find_candidates)
        self._instances: dict[type[LogFormat], LogFormat] = {OwnLog: self._own}
        self._hints: LocaleHints | None = None

    def lines(self) -> Iterator[tuple[LogFormat, Json] | tuple[None, TokenserveError]]:
        """Each line with its format, or what is wrong with it. `line` is its number, or 0 for the whole file."""
        undecided: list[tuple[int, Json]] | None = []
        for line, record in self._records():
            self.line = line
            if type(record) is not dict:
                yield None, _refusal_of(record)
            elif reader := self._reader_of_line(record):
                self.readers[type(reader)] = reader
                yield reader, record
            elif undecided is None:
                yield from self._unless_ordinary([(self.line, record)])
            else:
                undecided.append((self.line, record))
                if len(undecided) == MOST_UNDECIDED_LINES:
                    yield from self._unless_ordinary(undecided)
                    undecided = None
        yield from self._unless_ordinary(undecided or ())

    def reader_for(self, record: Json) -> LogFormat | None:
        find = self._candidates if len(record) <= MOST_REMEMBERED_KEYS else self._find_candidates
        for reader in find(tuple(record)):
            if reader.recognizes(record):
                return reader
        return None

    def hints(self) -> LocaleHints:
        """This reads the file a second time, which a pipe does not allow."""
        if self._hints is None:
            can_be_read_again = self.path != STANDARD_INPUT and self.path.is_file()
            self._hints = LocaleHints(record for _, record in (self._records() if can_be_read_again else ()))
        return self._hints

    def _reader_of_line(self, record: Json) -> LogFormat | None:
        if self._forced:
            return self._instance(self._forced)
        return self.reader_for(record) or (self._own if self._own.recognizes(record) else None)

    def _unless_ordinary(self, lines: Iterable[tuple[int, Json]]) -> Iterator[tuple[LogFormat, Json]]:
        """These have no usage and no named format. They may be requests."""
        if not any(format.has_other_lines for format in self.readers):
            for self.line, record in lines:
                yield self.readers.setdefault(OwnLog, self._own), record

    def _find_candidates(self, keys: tuple[str, ...]) -> list[LogFormat]:
        return list(map(self._instance, table.formats_marked_by(keys)))

    def _instance(self, format: type[LogFormat]) -> LogFormat:
        return self._instances.get(format) or self._instances.setdefault(format, format(self))

    def _records(self) -> Iterator[tuple[int, Any]]:
        try:
            yield from table.records_in(self.path) or records_in(self.path, self._header_score, self.options.charset)
        except NoHeader as error:
            yield 0, InvalidLog(f"it is not JSON, or CSV with columns such as model and input_tokens; {error.cause}")
        except BinaryFile:
            yield (
                0,
                InvalidLog("it is not text", remedy="save a spreadsheet as CSV, or name the encoding with --charset"),
            )
        except TokenserveError as error:
            yield 0, error

    def _header_score(self, cells: list[str]) -> int:
        return self._own.header_score(cells) + 2 * len(table.formats_marked_by(cells))


def _refusal_of(record: Any) -> TokenserveError:
    if isinstance(record, TokenserveError):
        return record
    return InvalidLog(record.cause if isinstance(record, Damaged) else "it is not a JSON object")

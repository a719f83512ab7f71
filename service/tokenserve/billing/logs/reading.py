"""Reads logs as calls that are ready to be held: dated, labelled, counted, and without their texts."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime
from operator import iadd
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from tokenserve.base.fields import Json
from tokenserve.base.records.fields import MISSING, value_at
from tokenserve.base.spilling import SpillingDict
from tokenserve.billing.lazy_resolver import LazyResolver
from tokenserve.billing.logs.calls import Call, NotBilled, Note, Part, Position, left_out
from tokenserve.billing.logs.findings import Findings
from tokenserve.billing.logs.formats.base import Found, LogFormat, RefusedRow
from tokenserve.billing.logs.formats.table import format_named
from tokenserve.billing.logs.log_file import LogFile
from tokenserve.billing.logs.options import BillOptions
from tokenserve.billing.logs.own.format import OwnLog
from tokenserve.billing.logs.recounting import Recounter
from tokenserve.billing.logs.values import dollars_in, moment_of
from tokenserve.errors import InvalidLog, TokenserveError, UnclearValue, excerpt, listed

OWN_KEYS = ("model", "day", "month", "line")
LINES_BETWEEN_PROGRESS = 1000
MOST_HELD_PARTS = 50_000

OUTSIDE_THE_DATES = "it is outside the dates asked for"


class Refusal(NamedTuple):
    """A line that could not be read, with as much as is known of its group."""

    position: Position
    labels: tuple[str, ...]
    model: str | None = None
    day: date | None = None


class LogReader:
    def __init__(self, models: LazyResolver, options: BillOptions, findings: Findings) -> None:
        self._options, self._findings = options, findings
        self.formats: set[str] = set()  # The named ones that were found.
        self.lines = 0
        self._forced = format_named(options.log_format) if options.log_format else None
        self._recounter = Recounter(models, options, lambda error: findings.add(self._position, error, False))
        self._parts: SpillingDict[list[tuple[type[LogFormat], Part]]] = SpillingDict(iadd, MOST_HELD_PARTS, len)
        self._needs_dates = bool(not options.at or options.since or options.until or {"day", "month"} & {*options.by})
        self._labelled_by = [key for key in options.by if key not in OWN_KEYS]
        named = (options.request_field, options.usage_field, options.time_field)
        self._unmatched = {*self._labelled_by, *filter(None, named)}
        self._first_fields: list[str] = []

    def read(self, paths: Sequence[Path], show: Callable[[int], None]) -> Iterator[Call | Refusal]:
        """`show` gets the number of lines so far."""
        try:
            for self._file, path in enumerate(paths):
                self._log = LogFile(path, self._options, self._forced)
                yield from self._read_file(show)
            yield from self._settled()
        finally:
            self._parts.close()
        if self._unmatched and self._first_fields:
            known = listed(self._first_fields)
            raise InvalidLog(f"no line has the field {excerpt(min(self._unmatched))}; the first has {known}")

    @property
    def _position(self) -> Position:
        return self._file, self._log.line

    def _read_file(self, show: Callable[[int], None]) -> Iterator[Call | Refusal]:
        for reader, record in self._log.lines():
            self.lines += 1
            if self.lines % LINES_BETWEEN_PROGRESS == 0:
                show(self.lines)
            yield from self._read_line(reader, record)
        for reader in self._log.readers.values():
            yield from self._taken(reader, reader.finish(), {})
            if type(reader) is OwnLog:
                continue
            self.formats.add(reader.name)
            if not reader.is_often_wrapped and (self._options.usage_field or self._options.request_field):
                cause = f"lines in the format {reader.name} are read without --usage-field and --request-field"
                self._findings.add((self._file, 0), InvalidLog(cause), False)

    def _read_line(self, reader: LogFormat | None, record: Any) -> list[Call | Refusal]:
        # This must be no generator. Cython's crash if they yield while handling an error whose traceback was dropped.
        if reader is None:
            return self._instead(record, {})
        if self._unmatched:
            self._look_for_fields(record)
        try:
            try:
                found = list(reader.read(record))
            except UnclearValue:
                found = list(reader.read(self._log.hints().clarified(record)))
        except (NotBilled, TokenserveError, RecursionError) as error:
            return self._instead(error, record)
        return self._taken(reader, found, record)

    def _taken(self, reader: LogFormat, found: Iterable[Found], record: Json) -> list[Call | Refusal]:
        taken: list[Call | Refusal] = []
        for each in found:
            call = each if isinstance(each, Call) else each.call
            if call:
                call.file, call.line, call.format = self._file, call.line or self._log.line, call.format or reader.name
            if isinstance(each, Note):
                if isinstance(each, RefusedRow):
                    taken += self._instead(each.error, record)
                else:
                    self._note(each)
                continue
            try:
                if call:
                    self._prepare(call, call.record or record, each is call and call.identity is None)
            except (NotBilled, TokenserveError, RecursionError) as error:
                taken += self._instead(error, record, call)
                continue
            if isinstance(each, Part):
                self._parts.add((reader.name, each.scope), [(type(reader), each)])
            else:
                taken.append(each)
        return taken

    def _prepare(self, call: Call, record: Json, can_be_dropped: bool) -> None:
        options = self._options
        if self._unmatched:
            self._look_for_fields(record)
        if self._needs_dates:
            call.moment = self._moment_of(call, record)
            # Another line of the same call may have another day, so the bill decides on those once it has them all.
            if (options.since or options.until) and can_be_dropped:
                assert call.moment
                if not options.includes(call.moment.date()):
                    raise NotBilled(OUTSIDE_THE_DATES)
        if not (model := options.as_model or options.model or call.asked or call.served):
            raise InvalidLog("it names no model", remedy="give one with --model, which sets the model of every line")
        if call.recorded is None or options.as_model or "output_tokens" not in call.recorded.usage:
            self._recounter.complete(call, model)
        if call.own_cost is not None:
            call.own_cost = dollars_in(call.own_cost)
        if self._labelled_by:
            call.labels = self._labels_of(record)
        call.request = call.record = call.time = None

    def _moment_of(self, call: Call, record: Json) -> datetime | None:
        options, name, value = self._options, call.time_field, call.time
        if options.time_field:
            name, value = options.time_field, value_at(record, options.time_field)
        if value is None or value is MISSING or value == "":
            if options.since or options.until:
                raise InvalidLog("there is no date to hold to --since or --until", remedy="name it with --time-field")
            return None
        try:
            return moment_of(value, name, options.date_format)
        except UnclearValue:
            return moment_of(self._log.hints().clear_date(name, value), name)

    def _labels_of(self, record: Json) -> tuple[str, ...]:
        return tuple(
            [label_of(record[name] if name in record else value_at(record, name)) for name in self._labelled_by]
        )

    def _look_for_fields(self, record: Json) -> None:
        self._first_fields = self._first_fields or list(record)
        self._unmatched = {path for path in self._unmatched if value_at(record, path) is MISSING}

    def _instead(self, error: Exception, record: Json, call: Call | None = None) -> list[Call | Refusal]:
        """Reports why a line gives no call."""
        position = (call.file, call.line) if call else self._position
        if isinstance(error, NotBilled):
            self._findings.add(position, left_out(str(error)), False)
            return []
        self._findings.add(
            position, error if isinstance(error, TokenserveError) else InvalidLog("it nests too deep"), True
        )
        if call is None:
            return [Refusal(position, self._labels_of(record))]
        day = call.moment and call.moment.date()
        return [Refusal(position, self._labels_of(call.record or record), call.asked or call.served, day)]

    def _note(self, note: Note) -> None:
        position = (note.call.file, note.call.line) if note.call else self._position
        self._findings.add(position, note.error, note.is_fault)

    def _settled(self) -> Iterator[Call]:
        for parts in self._parts.take_values():
            for each in parts[0][0].settle([part for _, part in parts]):
                if isinstance(each, Note):
                    self._note(each)
                else:
                    yield each


def label_of(value: Any) -> str:
    """Values that look alike fall in one group."""
    if value is None or value is MISSING:
        return ""
    if not isinstance(value, str):
        try:
            return orjson.dumps(value).decode()
        except orjson.JSONEncodeError:
            return ascii(value)
    if not value.isascii():
        value = unicodedata.normalize("NFC", value.encode(errors="replace").decode())
    return str(value.strip())

"""Turns logs into a bill: it reads each line, prices it, and sums the lines by group."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from operator import itemgetter
from pathlib import Path
from typing import Any

import orjson

from tokenserve.base.fields import Json
from tokenserve.base.plaintext import STANDARD_INPUT
from tokenserve.base.records.fields import MISSING, value_at
from tokenserve.base.records.json_values import Damaged
from tokenserve.base.records.reading import records_in
from tokenserve.base.records.tables import NoHeader
from tokenserve.billing.lazy_resolver import LazyResolver
from tokenserve.billing.logs.key_roles import header_score
from tokenserve.billing.logs.line_pricing import LinePricer, PricingOptions
from tokenserve.billing.logs.lines import LoggedRequest, NamedFields, read_line
from tokenserve.billing.logs.locale_hints import LocaleHints
from tokenserve.billing.logs.record_splitting import records_within, without_earlier_chunks
from tokenserve.billing.logs.totals import Findings, Total
from tokenserve.billing.logs.unbilled import NotBilled
from tokenserve.billing.logs.values import moment_of
from tokenserve.billing.pricing.prices import NOON
from tokenserve.errors import BinaryFile, InvalidLog, TokenserveError, UnclearValue, excerpt, listed

OWN_KEYS = ("model", "day", "month", "line")
MOST_GROUPS = 200_000
MOST_KEY_CHARS = 32_000_000
LINES_BETWEEN_PROGRESS = 1000

NO_DATE = InvalidLog("there is no date, so today's prices are used", remedy="name a day with --at")

GroupKey = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class BillOptions:
    pricing: PricingOptions
    fields: NamedFields
    by: Sequence[str] = ("model",)
    at: date | None = None
    since: date | None = None
    until: date | None = None
    date_format: str | None = None
    charset: str | None = None


class Bill:
    """`total` and `findings` are whole once `rows` has been read to its end."""

    def __init__(self, models: LazyResolver, options: BillOptions) -> None:
        self.options, self.total, self.findings = options, Total(), Findings()
        self._pricer = LinePricer(models, options.pricing, self._report)
        self._fixed_moment = datetime.combine(options.at or datetime.now(UTC).date(), NOON)
        self._needs_dates = bool(not options.at or options.since or options.until or {"day", "month"} & {*options.by})
        named = [key for key in options.by if key not in OWN_KEYS]
        self._unmatched = {*named, *filter(None, (options.fields.request, options.fields.usage, options.fields.time))}
        self._first_fields: list[str] = []
        self._file, self._number, self._has_several_files = "", 0, False
        self._hints: LocaleHints | None = None

    def rows(self, paths: Sequence[Path], show: Callable[[int], None]) -> Iterator[tuple[GroupKey, Total]]:
        """In order of their keys; or, by line, in the log's own order, with nothing held. `show` gets the progress."""
        self._has_several_files = len(paths) > 1
        lines = self._lines(paths, show)
        for key, total in lines if "line" in self.options.by else _summed(lines):
            self.total.add(total)
            yield key, total

    def _lines(self, paths: Sequence[Path], show: Callable[[int], None]) -> Iterator[tuple[GroupKey, Total]]:
        seen, has_rows = 0, False
        for seen, record in enumerate(self._records(paths), 1):
            if seen % LINES_BETWEEN_PROGRESS == 0:
                show(seen)
            if self._unmatched and isinstance(record, dict):
                self._first_fields = self._first_fields or list(record)
                self._unmatched = {path for path in self._unmatched if value_at(record, path) is MISSING}
            if row := self._line(record):
                has_rows = True
                yield row
        if self._unmatched and self._first_fields:
            known = listed(self._first_fields)
            raise InvalidLog(f"no line has the field {excerpt(min(self._unmatched))}; the first has {known}")
        if not has_rows:
            raise InvalidLog("there are no requests to bill" if seen else "the log has no requests")

    def _records(self, paths: Sequence[Path]) -> Iterator[Any]:
        for path in paths:
            self._file, self._hints = str(path), None
            try:
                for number, record in without_earlier_chunks(
                    records_in(path, self._header_score, self.options.charset)
                ):
                    self._number = number
                    yield from records_within(record)
            except NoHeader as error:
                self._number = 0
                yield Damaged(f"it is not JSON, or CSV with columns such as model and input_tokens; {error.cause}")
            except BinaryFile:
                self._number = 0
                yield InvalidLog(
                    "it is not text", remedy="save a spreadsheet as CSV, or name the encoding with --charset"
                )
            except TokenserveError as error:
                self._number = 0
                yield error

    def _header_score(self, cells: list[str]) -> int:
        named = (self.options.fields.request, self.options.fields.usage)
        return header_score(cells) + sum(cell.strip() in named for cell in cells)

    def _line(self, record: Any) -> tuple[GroupKey, Total] | None:
        logged, moment = None, None
        try:
            if type(record) is not dict:
                raise _refusal_of(record)
            try:
                logged, moment = self._read(record)
            except UnclearValue:
                logged, moment = self._read(self._files_hints().clarified(record))
            line = self._pricer.price(logged, moment if moment and not self.options.at else self._fixed_moment)
        except NotBilled as reason:
            self._report(InvalidLog(f"left out, since {reason}"), False)
            return None
        except RecursionError:
            self._report(InvalidLog("it nests too deep"), True)
            line = Total(refused=1)
        except TokenserveError as error:
            self._report(error, True)
            line = Total(refused=1)
        return tuple([self._part_of_key(name, record, logged, moment) for name in self.options.by]), line

    def _read(self, record: Json) -> tuple[LoggedRequest, datetime | None]:
        logged = read_line(record, self.options.fields, wants_request=bool(self.options.pricing.as_model))
        return logged, self._moment_of(logged) if self._needs_dates else None

    def _files_hints(self) -> LocaleHints:
        """This reads the file a second time, which a pipe does not allow."""
        if self._hints is None:
            path, self._hints = Path(self._file), LocaleHints(())
            if path != STANDARD_INPUT and path.is_file():
                records = records_in(path, self._header_score, self.options.charset)
                self._hints = LocaleHints(record for _, record in records)
        return self._hints

    def _moment_of(self, logged: LoggedRequest) -> datetime | None:
        options, (name, value) = self.options, logged.time
        if value is None:
            if options.since or options.until:
                raise InvalidLog("there is no date to hold to --since or --until", remedy="name it with --time-field")
            if logged.recorded and not options.at:
                self._report(NO_DATE, False)
            return None
        moment = moment_of(value, name, options.date_format)
        if (options.since and moment.date() < options.since) or (options.until and moment.date() > options.until):
            raise NotBilled("it is outside the dates asked for")
        return moment

    def _part_of_key(self, name: str, record: Any, logged: LoggedRequest | None, moment: datetime | None) -> str | int:
        if name == "model":
            return _label(self.options.pricing.model or (logged and (logged.asked or logged.served)))
        if name in ("day", "month"):
            return moment.date().isoformat()[: 10 if name == "day" else 7] if moment else ""
        if name == "line":
            return _label(self._where()) if self._has_several_files else self._number
        return _label(value_at(record, name) if type(record) is dict else None)

    def _where(self) -> str:
        return f"{self._file}:{self._number}" if self._number else self._file

    def _report(self, error: TokenserveError, is_fault: bool) -> None:
        self.findings.add(self._where(), error, is_fault)


def _refusal_of(record: Any) -> TokenserveError:
    if isinstance(record, TokenserveError):
        return record
    return InvalidLog(record.cause if isinstance(record, Damaged) else "it is not a JSON object")


def _label(value: Any) -> str:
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


def _summed(lines: Iterable[tuple[GroupKey, Total]]) -> list[tuple[GroupKey, Total]]:
    groups: dict[GroupKey, Total] = {}
    chars = 0
    for key, line in lines:
        if (group := groups.get(key)) is not None:
            group.add(line)
            continue
        groups[key], chars = line, chars + len(str(key))
        if len(groups) > MOST_GROUPS or chars > MOST_KEY_CHARS:
            cause = f"the report has too many groups, or names too long, to hold; the most is {MOST_GROUPS:,} groups"
            raise InvalidLog(cause, remedy="group by less, or add --by line, which holds none")
    return sorted(groups.items(), key=itemgetter(0))

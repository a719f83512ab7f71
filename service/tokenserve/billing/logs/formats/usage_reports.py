"""What the providers' usage reports share: pages of rows, each of which sums the requests of one period and group."""

from collections.abc import Iterable, Iterator
from operator import le
from typing import Any, NamedTuple

from tokenserve.base.fields import Json
from tokenserve.base.records.fields import plain_name
from tokenserve.base.records.json_values import unpacked
from tokenserve.billing.logs.calls import Call, NotBilled, Note, Part
from tokenserve.billing.logs.formats.base import Found, LogFormat, RefusedRow
from tokenserve.billing.logs.values import NULLS, count_of
from tokenserve.errors import InvalidLog, TokenserveError, UnclearValue

PAGES = "pages"
COST_REPORT = "it is a cost report, which has no tokens to price"
REPEATED = InvalidLog("left out, since another row has the same period, grouping and counts")
UNFINISHED = InvalidLog("left out, since another row has more usage for the same API key, period and grouping")
MAY_OVERLAP = InvalidLog(
    "rows have the same period and grouping but other counts, and all are billed",
    remedy="if two exports of one account overlap, keep only the later one's rows for that period",
)
MORE_PAGES = InvalidLog("the report's last page is missing, since every page has has_more set")


class Cells:
    """A row's values, whether it is JSON or CSV, and however its columns are spelled."""

    def __init__(self, row: Json) -> None:
        self._values = {plain_name(key): value for key, value in row.items()}

    def has(self, name: str) -> bool:
        return plain_name(name) in self._values

    def get(self, *names: str) -> Any:
        """The first of these that is not empty, or None."""
        for name in names:
            value = self._values.get(plain_name(name))
            if value is not None and not (type(value) is str and (value in NULLS or value == "--")):
                return value
        return None

    def text(self, *names: str) -> str:
        value = self.get(*names)
        return "" if value is None else str(value).strip()

    def count(self, name: str) -> int:
        return count_of(self.get(name) or 0, name)


class RowKind(NamedTuple):
    has_an_owner: bool  # Whether its keys have an id that no other account, and no other part of this one, can have.
    size: tuple[int, ...]


def is_wrapped(record: Json) -> bool:
    """Whether it has the key under which the APIs put their rows. A user's own record may have that key too."""
    return "data" in map(plain_name, record)


def first_row(record: Json) -> Json:
    """Of a page, or else the record itself."""
    rows = record.get("data", record)
    first = rows[0] if type(rows) is list and rows else rows
    return first if type(first) is dict else {}


def rows_under(key: str, record: Json) -> list[Json]:
    """Each with the fields of what holds it. A record without the key is a row itself."""
    if key not in record:
        return [record]
    rows = unpacked(record[key])
    rows = [rows] if type(rows) is dict else rows
    if type(rows) is not list or not all(type(row) is dict for row in rows):
        raise InvalidLog(f"{key} is not a list of objects")
    around = {name: value for name, value in record.items() if name != key}
    return [around | row for row in rows]


class UsageReport(LogFormat):
    """Rows with the same period, grouping and counts are one row that was exported twice.

    If only their counts differ, one may have been exported before its period was over, or they may be two accounts'.
    Only an owner's id settles that.
    """

    def rows_in(self, record: Json) -> list[Json]:
        return [row for bucket in rows_under("data", record) for row in rows_under("results", bucket)]

    def read_row(self, row: Json, cells: Cells) -> Iterable[Found]:
        raise NotImplementedError

    def read(self, record: Json) -> Iterator[Found]:
        rows = self.rows_in(record)
        for row in rows:
            try:
                yield from self.read_row(row, Cells(row))
            except NotBilled as reason:
                if len(rows) == 1:
                    raise
                yield Note(InvalidLog(f"left out, since {reason}"))
            except TokenserveError as error:
                if len(rows) == 1 or isinstance(error, UnclearValue):
                    raise
                yield RefusedRow(error)
        if "has_more" in record:
            yield Part(PAGES, record["has_more"] is True)

    def model_in(self, cells: Cells, *names: str) -> str | None:
        model = cells.text(*names)
        if not (model or self.log.options.model or self.log.options.as_model):
            raise InvalidLog("the report is not grouped by model", remedy="export it again, grouped by model")
        return model or None

    @staticmethod
    def keyed(call: Call, keys: Iterable[str], has_an_owner: bool = False) -> Call | Part:
        if call.time is None:
            return call
        assert call.recorded
        usage = call.recorded.usage
        units = ("input_tokens", "output_tokens", "input_characters", "audio_seconds", "web_searches")
        size = (call.requests, *[usage.get(unit, 0) for unit in units])
        scope = repr((str(call.time), call.asked, *keys))
        return Part(scope, RowKind(has_an_owner and call.asked is not None, size), call)

    @classmethod
    def settle(cls, parts: list[Part]) -> Iterator[Call | Note]:
        if parts[0].scope == PAGES:
            if all(part.details for part in parts):
                yield Note(MORE_PAGES)
            return
        last = None  # The size of the row that was billed last.
        for part in sorted(parts, key=_fullness, reverse=True):
            assert part.call
            has_an_owner, size = part.details
            if last is None:
                last = size
                yield part.call
            elif size == last:
                if not has_an_owner:
                    yield Note(REPEATED, call=part.call)
            elif has_an_owner and all(map(le, size, last)):
                yield Note(UNFINISHED, call=part.call)
            else:
                last = size
                yield from (Note(MAY_OVERLAP, call=part.call), part.call)


def _fullness(part: Part) -> tuple[Any, ...]:
    assert part.call
    assert part.call.recorded
    usage, unknown = part.call.recorded
    return part.details.size, len(usage), sorted(usage.items()), unknown

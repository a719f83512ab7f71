"""People's own logs."""

from collections.abc import Iterator

from tokenserve.base.fields import Json
from tokenserve.billing.logs.calls import Call, NotBilled
from tokenserve.billing.logs.formats.base import LogFormat
from tokenserve.billing.logs.key_roles import LogObject, header_score, paths_in
from tokenserve.billing.logs.lines import read_line
from tokenserve.billing.logs.record_splitting import records_within
from tokenserve.billing.logs.usage import RecordedUsage


class OwnLog(LogFormat):
    name = "own"

    def recognizes(self, record: Json) -> bool:
        return any(path[-1].roles.usage or path[-1].roles.usage_columns for path in paths_in(LogObject(record)))

    def header_score(self, cells: list[str]) -> int:
        named = (self.log.options.request_field, self.log.options.usage_field)
        return header_score(cells) + sum(cell.strip() in named for cell in cells)

    def read(self, record: Json) -> Iterator[Call]:
        for each in records_within(record):
            try:
                line = read_line(each, self.log.options, bool(self.log.options.as_model))
            except NotBilled:
                if each is record:
                    raise
                continue
            yield Call(
                line.recorded and RecordedUsage(line.recorded.usage, tuple(line.recorded.unknown)),
                line.asked,
                line.served,
                line.seller,
                time=line.time[1],
                time_field=line.time[0],
                price_options=line.price_options,
                request=line.request,
                api=line.api,
                requests=line.requests,
                is_long=line.is_long,
                own_cost=line.own_cost,
                record=each,
            )

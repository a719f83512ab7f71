"""The format of a line that no named format recognizes."""

from collections.abc import Iterable, Iterator

from tokenserve.base.fields import Json
from tokenserve.billing.logs.formats.base import Found, Log, LogFormat
from tokenserve.billing.logs.own.key_roles import LogObject, paths_in
from tokenserve.billing.logs.own.lines import LineReader


class OwnLog(LogFormat):
    """A flat row, a request, or a record with a provider's reply or a usage object somewhere inside it.

    A reply is read by its own format, and keeps its identity. The line supplies what the reply lacks, such as its
    date. Counts of tokens anywhere else are refused by name, since they could mean anything.
    """

    name = "own"

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self._lines = LineReader(log)

    def recognizes(self, record: Json) -> bool:
        """Whether it has counts of tokens, in whatever shape, or is plainly a request."""
        if "model" in record and "messages" in record:
            return True
        return any(around[-1].roles.has_usage for around in paths_in(LogObject(record)))

    def read(self, record: Json) -> Iterable[Found]:
        return self._lines.read(record)

    def finish(self) -> Iterator[Found]:
        yield from self._lines.rows.finish()
        for running in filter(None, self._lines.running.values()):
            yield from running.finish()

"""What a log format says of its producer's logs."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar, Protocol

from tokenserve.base.fields import Json
from tokenserve.billing.logs.calls import Call, Note, Part
from tokenserve.billing.logs.options import BillOptions

Found = Call | Part | Note


class RefusedRow(Note):
    """A row that cannot be read, in a line whose other rows can."""


class Log(Protocol):
    """The file that is being read."""

    path: Path
    line: int
    options: BillOptions  # With `as_model`, a call's request is of use even where its usage is recorded.

    def reader_for(self, record: Json) -> "LogFormat | None":
        """The named format that recognizes an object, such as a reply that a line has inside it."""

    def reply_reader(self, record: Json) -> "LogFormat | None":
        """The same, but only of the formats that are often wrapped."""

    def records_again(self) -> Iterator[Json]:
        """Reads the file from its start. A pipe cannot be, and gives nothing."""


class LogFormat:
    """An instance reads one file, so it may remember that file's earlier lines.

    A subclass's docstring says which lines are calls, what identifies one, and which of its producer's types, source or
    files it was written from. A line may hold anything, so a format checks the type of each value that it takes.
    """

    name: ClassVar[str]  # For --log-format and the report.
    # A line may be this format's if it has all the keys in one of these, which are separated by spaces. Letter case,
    # spaces, dashes and underscores in a key make no difference. A table's header is found by them too.
    markers: ClassVar[tuple[str, ...]] = ()
    # Whether people put such an object inside a record of their own, as they do with a provider's reply.
    is_often_wrapped: ClassVar = False
    # Whether its files also have lines that no format recognizes, which are no fault if they have no usage.
    has_other_lines: ClassVar = False

    def __init__(self, log: Log) -> None:
        self.log = log

    @classmethod
    def may_have_keys(cls, keys: Collection[str]) -> bool:
        """For what markers cannot say. It is asked once for each set of keys that has the markers."""
        return True

    def recognizes(self, record: Json) -> bool:
        """Whether a line that has the markers is this format's."""
        return True

    def read(self, record: Json) -> Iterable[Found]:
        """What a line holds, which is nothing for an ordinary line that is no call.

        It raises NotBilled for a call that costs nothing, and InvalidLog for a line that it cannot read. With
        --log-format, it is given every line, recognized or not.
        """
        raise NotImplementedError

    def finish(self) -> Iterable[Found]:
        """What it has held back until the file's end. Such a call has its own `record` and `line`."""
        return ()

    @classmethod
    def settle(cls, parts: list[Part]) -> Iterable[Call | Note]:
        """The calls to bill for all the parts of one scope, which may have repeats and are in no order."""
        raise NotImplementedError

    @classmethod
    def logs_in(cls, folder: Path) -> list[Path] | None:
        """If this is a folder of its producer's, the logs among the other files that it has. Otherwise None."""
        return None

    @classmethod
    def records_in(cls, path: Path) -> Iterator[tuple[int, Any]] | None:
        """If this is a file of its producer's that is not JSON or CSV, its numbered records. Otherwise None."""
        return None

"""What a log format makes of a line."""

from dataclasses import dataclass, fields
from datetime import datetime
from operator import attrgetter
from typing import Any, NamedTuple

from tokenserve.base.fields import Json
from tokenserve.billing.logs.usage import RecordedUsage
from tokenserve.billing.pricing.price_options import PriceOptions
from tokenserve.errors import InvalidLog, TokenserveError

STANDARD_PRICE = PriceOptions()
# Ollama's ids are chatcmpl- and a number under a thousand. A provider's have twenty random characters or more.
SHORTEST_UNIQUE_ID = 20

FAILED = "the request failed, and so was not billed"

Position = tuple[int, int]  # The number of a file among those that are read, and of a line in it.


@dataclass
class Call:
    """One request to a model, or a sum of requests. It has its usage, or its request, or both."""

    recorded: RecordedUsage | None = None  # Of this call alone, and never a running total.
    asked: str | None = None  # The model that the request names.
    served: str | None = None  # The one that the reply names.
    seller: str | None = None
    identity: str | None = None  # Of the calls that share one, only the one with the largest usage is billed.
    time: Any = None  # As the log has it.
    time_field: str = "timestamp"
    price_options: PriceOptions = STANDARD_PRICE
    request: Json | None = None
    api: str | None = None  # The request's, if the log says.
    requests: int = 1
    may_be_a_sum: bool = False  # Whether the log leaves open how many requests this is.
    is_long: bool | None = None  # Whether it has the long-context rate, if its size does not decide that.
    own_cost: Any = None  # In dollars, by the log's writer.
    record: Json | None = None  # Where --by and --time-field look, if that is not the line itself.
    line: int = 0  # Its line, if that is not the one being read.
    format: str = ""  # Its format, if that is not the one that gives it.

    # The bill fills these in, and drops `request` and `record`, before it holds a call.
    file: int = 0
    moment: datetime | None = None
    labels: tuple[str, ...] = ()
    caveats: frozenset[str] = frozenset()

    def __reduce__(self) -> tuple[Any, ...]:
        return Call, _values_of(self)


_values_of = attrgetter(*(field.name for field in fields(Call)))


class Part(NamedTuple):
    """A line whose meaning depends on other lines, which may be in any file and in any order.

    When all the logs have been read, its format's `settle` is given all the parts that have the same `scope`.
    """

    scope: str  # Such as the id of a trace.
    details: Any  # What `settle` needs to know of it. It must be small, and may be pickled.
    call: Call | None = None


class Note(NamedTuple):
    """A reason to doubt the bill."""

    error: TokenserveError
    is_fault: bool = False  # Whether the bill lacks something, or has too much, because of it.
    call: Call | None = None  # The call that it is about, if that is not on the line being read.


class NotBilled(Exception):
    """A sound line that looks like a call, but costs nothing. Its reason follows the words "left out, since"."""


def left_out(reason: str) -> InvalidLog:
    return InvalidLog(f"left out, since {reason}")


def identity_of(reply_id: object, *qualifiers: object) -> str | None:
    """A provider's own id stands alone, so that two formats that log one reply agree on it.

    A short id may come again for another call. It is joined with whatever else the lines of one call share.

    >>> identity_of("msg_01XFDUDYJgAACzvnptvVoYEL", "claude"), identity_of("chatcmpl-7", "qwen3", 12), identity_of("")
    ('msg_01XFDUDYJgAACzvnptvVoYEL', "chatcmpl-7 ('qwen3', 12)", None)
    """
    if type(reply_id) is not str or not reply_id:
        return None
    return reply_id if len(reply_id) >= SHORTEST_UNIQUE_ID else f"{reply_id} {qualifiers}"

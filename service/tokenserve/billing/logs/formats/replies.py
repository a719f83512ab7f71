"""What the formats of the providers' replies share."""

from tokenserve.base.fields import Json
from tokenserve.billing.logs.calls import Call
from tokenserve.billing.logs.usage import RecordedUsage, UsageFields
from tokenserve.errors import InvalidLog

MOST_OPEN_STREAMS = 1000
# People add one of these to a reply that has no time of its own.
ADDED_TIMES = ("timestamp", "created_at", "created", "datetime", "date", "time", "ts")


def text_or_none(value: object) -> str | None:
    return value or None if type(value) is str else None


def recorded_in(usage: object, fields: UsageFields) -> RecordedUsage:
    if type(usage) is not dict or (recorded := fields.read(usage)) is None:
        raise InvalidLog("the reply has no usage")
    return recorded


def unfinished() -> RecordedUsage:
    """Stands for a stream until a line with the same identity gives its usage, so that none is lost in silence."""
    return RecordedUsage({"input_tokens": 0, "output_tokens": 0}, ("a stream whose usage is not in the log",))


def dated(call: Call, record: Json, *names: str) -> Call:
    """`names` are the producer's own fields."""
    for name in names + ADDED_TIMES:
        if record.get(name):
            call.time, call.time_field = record[name], name
            break
    return call

"""Anthropic's replies and streams."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tokenserve.base.fields import Json, object_in, objects_in
from tokenserve.billing.logs.calls import FAILED, Call, NotBilled, Note, identity_of
from tokenserve.billing.logs.formats.base import Log, LogFormat
from tokenserve.billing.logs.formats.replies import MOST_OPEN_STREAMS, dated, recorded_in, text_or_none
from tokenserve.billing.logs.usage import RecordedUsage, UsageFields
from tokenserve.billing.pricing.price_options import price_options_of
from tokenserve.errors import InvalidLog

EVENTS = (
    "message_start",
    "message_delta",
    "message_stop",
    "content_block_start",
    "content_block_delta",
    "content_block_stop",
    "ping",
)
# The SDK's `messages.stream` adds these, each with one of these keys.
HELPERS_EVENTS = ("text", "citation", "thinking", "signature", "input_json")
HELPERS_KEYS = frozenset(("snapshot", "signature"))
INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
UNSURE_OF_DELTA = InvalidLog(
    "streams with different prices are open at once, and a message_delta does not say whose it is, so the latest has it"
)

USAGE = UsageFields(
    {
        "input_tokens": "input_tokens",
        "cache_read_input_tokens": "input_tokens cache_read_tokens",
        "cache_creation_input_tokens": "input_tokens cache_write_tokens",
        "cache_creation.ephemeral_5m_input_tokens": "cache_write_5m_tokens",
        "cache_creation.ephemeral_1h_input_tokens": "cache_write_1h_tokens",
        "output_tokens": "output_tokens",
        "output_tokens_details.thinking_tokens": "output_reasoning_tokens",
        "server_tool_use.web_search_requests": "web_searches",
    },
    free=["server_tool_use.web_fetch_requests", "service_tier", "speed", "inference_geo", "cost", "cost_details.*"],
)


class AnthropicReplies(LogFormat):
    """A Message is a call, known by its id. Written from the types of anthropic 2.25."""

    name = "anthropic"
    markers = ("type role usage", "type content usage")
    is_often_wrapped = True

    def recognizes(self, record: Json) -> bool:
        return record.get("type") == "message" and "input_tokens" in object_in(record.get("usage"))

    def read(self, record: Json) -> Iterable[Call]:
        return (dated(call_of(record), record),)


class AnthropicStream(LogFormat):
    """A message_start and the message_delta that ends it are one call, known by the message's id.

    A delta has running totals and no id. It is given to the open message that has its counts of input, or else to the
    latest. Written from the events of anthropic 2.25, and from how it gathers them into a Message.
    """

    name = "anthropic-stream"
    markers = ("type",)
    is_often_wrapped = True

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self._open: list[_Stream] = []

    def recognizes(self, record: Json) -> bool:
        kind = record.get("type")
        if kind == "error":
            return type(record.get("error")) is dict and record.keys() <= {"type", "error", "request_id"}
        return kind in EVENTS or (kind in HELPERS_EVENTS and not HELPERS_KEYS.isdisjoint(record))

    def read(self, record: Json) -> Iterator[Call | Note]:
        kind, message = record.get("type"), object_in(record.get("message"))
        if kind == "message_start":
            call_of(message)  # A start that cannot be read is refused on its own line.
            self._open.append(_Stream(message, record, self.log.line))
            if len(self._open) > MOST_OPEN_STREAMS:
                yield self._open.pop(0).cut_short()
        elif kind == "message_delta":
            yield from self._read_delta(record)
        elif kind == "error":
            raise NotBilled(FAILED)
        elif not self.recognizes(record):
            raise InvalidLog("it is not an event of Anthropic's")

    def finish(self) -> Iterable[Call]:
        return [stream.cut_short() for stream in self._open]

    def _read_delta(self, event: Json) -> Iterator[Call | Note]:
        if not self._open:
            raise InvalidLog("a message_delta has no message_start before it in its file")
        usage = object_in(event.get("usage"))
        counts = [(name, usage[name]) for name in INPUT_COUNTS if usage.get(name) is not None]
        # A search adds to the input, so it may be that none agrees.
        agreeing = [each for each in self._open if all(each.message["usage"].get(name) == n for name, n in counts)]
        *others, stream = agreeing or self._open
        message = with_delta(stream.message, event)
        call = call_of(message)
        if any(_terms(other.message) != _terms(message) for other in others):
            yield Note(UNSURE_OF_DELTA)
        stream.message = message
        if object_in(event.get("delta")).get("stop_reason", True):
            self._open.remove(stream)
            yield stream.placed(call)


@dataclass(slots=True, eq=False)
class _Stream:
    message: Json  # With its usage so far.
    start: Json
    line: int

    def placed(self, call: Call) -> Call:
        call.record, call.line = self.start, self.line
        return dated(call, self.start)

    def cut_short(self) -> Call:
        call = call_of(self.message)
        assert call.recorded
        call.recorded = call.recorded._replace(
            unknown=(*call.recorded.unknown, "the end of a stream that was cut short")
        )
        return self.placed(call)


def _terms(message: Json) -> tuple[object, ...]:
    return message.get("model"), price_options_of(message["usage"])


def with_delta(message: Json, event: Json) -> Json:
    """A delta's counts replace the message's, except where they are null."""
    given = {name: value for name, value in object_in(event.get("usage")).items() if value is not None}
    return message | {"usage": object_in(message.get("usage")) | given}


def call_of(message: Json) -> Call:
    """One Message. It raises InvalidLog if that has no usage."""
    usage, served = object_in(message.get("usage")), text_or_none(message.get("model"))
    recorded = recorded_in(usage, USAGE)
    if iterations := usage.get("iterations"):
        recorded = _with_iterations(recorded, objects_in(iterations))
    call = Call(recorded, None, served, None, identity_of(message.get("id"), served, recorded.usage["input_tokens"]))
    if usage.get("service_tier") or usage.get("speed") or usage.get("inference_geo"):
        call.price_options = price_options_of(usage)
    return call


def _with_iterations(recorded: RecordedUsage, iterations: list[Json]) -> RecordedUsage:
    """The totals leave out compaction, which has the model's own price, and the work of other models."""
    usage, unknown = recorded
    fallback = next((each for each in iterations if each.get("type") == "fallback_message"), None)
    for iteration in iterations:
        kind = iteration.get("type")
        if kind == "compaction" and (more := USAGE.read(iteration)):
            for unit, count in more.usage.items():
                usage[unit] = usage.get(unit, 0) + count
            unknown += more.unknown
        elif kind == "advisor_message":
            unknown += ("an advisor model's tokens",)
        elif fallback and iteration.get("model") != fallback.get("model") and iteration.get("output_tokens"):
            unknown += ("the tokens of a model that declined",)
    return RecordedUsage(usage, tuple(dict.fromkeys(unknown)))

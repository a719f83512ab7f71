"""OpenTelemetry's spans, as an SDK's exporter, a collector or a table has them."""

from collections.abc import Iterator
from typing import Any

from tokenserve.base.fields import Json, object_in, objects_in
from tokenserve.base.records.fields import value_at
from tokenserve.base.records.json_values import unpacked
from tokenserve.billing.logs.formats import span_attributes
from tokenserve.billing.logs.formats.base import Found
from tokenserve.billing.logs.formats.traces import HAS_FAILED, Span, TraceFormat, counts_of, each_apart, first_text
from tokenserve.billing.logs.values import NULLS

CONVENTIONS = ("gen_ai.", "llm.", "ai.", "openinference.")
INPUT_COLUMNS = (
    "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt", "ai.usage.inputTokens",
    "ai.usage.promptTokens",
)  # fmt: skip
TRACE_IDS = ("trace_id", "traceId", "TraceId", "context.trace_id")
SPAN_IDS = ("span_id", "spanId", "SpanId", "context.span_id")
PARENT_IDS = ("parent_id", "parentSpanId", "parent_span_id", "parentId", "ParentSpanId")
STARTS = ("start_time", "startTimeUnixNano", "startTime", "start_time_unix_nano", "timestamp", "Timestamp", "date")
ENDS = ("end_time", "endTimeUnixNano", "endTime", "end_time_unix_nano")
WORDS_OF_A_CALL = ("token", "usage", "model", "request", "response", "reply")
ERRORS = ("ERROR", "STATUS_CODE_ERROR", 2, "2")


class Spans(TraceFormat):
    """A span with usage, and none under it, is a call. The reply's id identifies it, or else its trace's and its own.

    Written from the GenAI conventions 0.1.0, and from the spans of opentelemetry-instrumentation-openai-v2 2.4b0,
    OpenLLMetry 0.62.4, OpenInference's instrumentations for OpenAI (0.1.81) and Anthropic (3.1.0), and `ai` 5 to 7.
    """

    name = "opentelemetry"
    markers = ("resourceSpans", "attributes", *INPUT_COLUMNS, *(f"attributes.{name}" for name in INPUT_COLUMNS))

    def recognizes(self, record: Json) -> bool:
        if "attributes" not in record:
            return "Attributes" not in record
        context = object_in(record.get("context"))
        is_a_span = "span_id" in context or (type(record["attributes"]) is list and "spanId" in record)
        if is_a_span or any(key.startswith(CONVENTIONS) for key in _attributes_of(record)):
            return True
        # A line of one's own may have such ids too, beside its call.
        has_a_call = any(word in key.lower() for key in record for word in WORDS_OF_A_CALL)
        return not has_a_call and bool(_id(record, SPAN_IDS) or "parentSpanContext" in record)

    def read(self, record: Json) -> Iterator[Found]:
        if "resourceSpans" in record or "resource_spans" in record:
            return each_apart(map(self._read_span, _spans_in(record)))
        return self._read_span(record)

    def _read_span(self, record: Json) -> Iterator[Found]:
        attributes, context = _attributes_of(record), object_in(unpacked(record.get("context"))) or record
        kind = first_text(attributes, *span_attributes.KIND)
        is_wrapper = span_attributes.is_around_calls(kind)
        start_field = next(filter(record.__contains__, STARTS), "start_time")
        parent = _id(record, PARENT_IDS) or _id(object_in(record.get("parentSpanContext")), SPAN_IDS)
        span = Span(
            _id(context, SPAN_IDS) or _id(record, ("id",)), parent, record.get(start_field),
            next(filter(None, map(record.get, ENDS)), None), is_wrapper,
            is_never_a_call=is_wrapper and "ai.operationId" in attributes,
            has_a_total="ai.usage.promptTokens" not in attributes,  # That is only the last step's.
        )  # fmt: skip
        trace = _id(context, TRACE_IDS) or _id(record, TRACE_IDS)
        call = span_attributes.call_of(attributes, kind)
        if not any(counts_of(call) or ()):
            is_a_call = span_attributes.is_a_call(kind) if kind else call.asked or call.served
            has_failed = is_a_call and _has_failed(record, attributes)
            if has_failed:
                yield HAS_FAILED
            if has_failed or not is_a_call:
                yield from self.placed(trace, span, None)
                return
        if call.recorded is None or self.log.options.as_model:
            call.request = span_attributes.request_in(attributes)
        call.time, call.time_field = span.start, start_field
        call.record = record | {"attributes": attributes} if type(record.get("attributes")) is list else record
        yield from self.placed(trace, span, call)


def _spans_in(export: Json) -> Iterator[Json]:
    for by_resource in objects_in(value_at(export, "resourceSpans")):
        about = {"attributes": _plain(object_in(by_resource.get("resource")).get("attributes"))}
        for by_scope in objects_in(value_at(by_resource, "scopeSpans")):
            for span in objects_in(by_scope.get("spans")):
                yield span | {"resource": about}


def _attributes_of(span: Json) -> Json:
    if "attributes" not in span:  # A table may have a column for each.
        cells = span.items()
        return {
            key.removeprefix("attributes."): cell for key, cell in cells if not (type(cell) is str and cell in NULLS)
        }
    attributes = unpacked(span["attributes"])
    return attributes if type(attributes) is dict else _plain(attributes)


def _plain(attributes: Any) -> Json:
    """OTLP gives each value in an object that names its type."""
    values = {str(each.get("key")): each.get("value") for each in objects_in(attributes)}
    return {key: next(iter(value.values()), None) for key, value in values.items() if isinstance(value, dict)}


def _id(fields: Json, names: tuple[str, ...]) -> str | None:
    """An id of zeros stands for none."""
    text = (first_text(fields, *names) or "").removeprefix("0x")
    return text if text.strip("0") else None


def _has_failed(span: Json, attributes: Json) -> bool:
    statuses = (value_at(span, path) for path in ("status.status_code", "status.code", "status_code"))
    return bool(attributes.get("error.type")) or any(status in ERRORS for status in statuses)

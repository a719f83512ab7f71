"""OpenTelemetry's spans, by the GenAI conventions or OpenInference's, as its SDKs and its collector write them."""

from collections.abc import Iterator
from typing import Any

from tokenserve.base.fields import Json, object_in, objects_in
from tokenserve.base.records.fields import value_at
from tokenserve.base.records.json_values import unpacked

USAGE_PREFIXES = ("gen_ai.usage.", "llm.token_count.", "llm.usage.")
VERCELS_DETAILS = ("ai.usage.cachedInputTokens", "ai.usage.reasoningTokens")
# Such a span repeats the usage of the calls under it.
AROUND_CALLS = ("invoke_agent", "create_agent", "execute_tool", "invoke_workflow", "AGENT", "CHAIN", "TOOL")
ASKED = ("gen_ai.request.model", "llm.request.model", "llm.model")
SERVED = ("gen_ai.response.model", "llm.model_name")
SELLER = ("gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system")
TIER = ("openai.response.service_tier", "gen_ai.openai.response.service_tier", "openai.request.service_tier")


def spans_in(export: Json) -> Iterator[Json]:
    """The spans of one OTLP export, each with its attributes and its resource's as plain objects."""
    for by_resource in objects_in(value_at(export, "resourceSpans")):
        about = {"attributes": _plain(object_in(by_resource.get("resource")).get("attributes"))}
        for by_scope in objects_in(value_at(by_resource, "scopeSpans")):
            for span in objects_in(by_scope.get("spans")):
                yield span | {"attributes": _plain(span.get("attributes")), "resource": about}


def _plain(attributes: Any) -> Json:
    values = {str(each.get("key")): each.get("value") for each in objects_in(attributes)}
    return {key: next(iter(value.values()), None) for key, value in values.items() if isinstance(value, dict)}


def attributes_of(record: Json) -> Json | None:
    """None if the record is no span. A table of spans has a column for each attribute."""
    if isinstance(attributes := record.get("attributes"), list) and "spanId" in record:
        return _plain(attributes)
    is_span = not record.keys().isdisjoint(("context", "spanId", "span_id", "traceId", "trace_id"))
    if isinstance(attributes, dict) and (is_span or _is_about_a_model(attributes)):
        return attributes
    columns = {key.removeprefix("attributes."): value for key, value in record.items()}
    return columns if _is_about_a_model(columns) else None


def _is_about_a_model(attributes: Json) -> bool:
    return any(key.startswith(("gen_ai.", "llm.")) for key in attributes)


def is_around_calls(attributes: Json) -> bool:
    return first_of(attributes, ("gen_ai.operation.name", "openinference.span.kind")) in AROUND_CALLS


def first_of(attributes: Json, names: tuple[str, ...]) -> str | None:
    return next((value for name in names if isinstance(value := attributes.get(name), str) and value), None)


def usage_in(attributes: Json) -> Json:
    usage = {
        key.removeprefix(prefix): value
        for key, value in attributes.items()
        for prefix in USAGE_PREFIXES
        if key.startswith(prefix)
    }
    return usage and usage | {name.rpartition(".")[2]: attributes.get(name) for name in VERCELS_DETAILS}


def request_in(attributes: Json) -> Json | None:
    """The span's input as a Chat Completions request, if it was recorded and is all text."""
    system, given = (unpacked(attributes.get(f"gen_ai.{name}")) for name in ("system_instructions", "input.messages"))
    turns = [*([{"role": "system", "parts": system}] if system else []), *objects_in(given)]
    parts = [part for turn in turns for part in objects_in(turn.get("parts"))]
    if not parts or any(part.get("type") != "text" for part in parts) or attributes.get("gen_ai.tool.definitions"):
        return None
    return {
        "messages": [
            {
                "role": turn.get("role"),
                "content": [{"type": "text", "text": part.get("content")} for part in objects_in(turn.get("parts"))],
            }
            for turn in turns
        ]
    }

"""Where a log's lines and its requests are not one to one: many requests in a record, or one on many lines."""

from collections.abc import Iterable
from typing import Any

from tokenserve.base.fields import Json, objects_in
from tokenserve.base.records.fields import MISSING, value_at
from tokenserve.billing.logs.spans import spans_in

MARKER_KEYS = frozenset(("resourceSpans", "resource_spans", "data", "results", "generations", "schemaType"))
STREAM_MARKER_KEYS = frozenset(("responseId", "requestId", "object"))
LANGCHAINS_USAGES = ("usage_metadata", "response_metadata.usage", "response_metadata.token_usage")


def records_within(record: Any) -> Iterable[Any]:
    """One record for each request, or for each sum of requests, that this record has."""
    if type(record) is not dict:
        return (record,)
    if MARKER_KEYS.isdisjoint(record):
        return _usages_by_model(record) or (record,)
    if "resourceSpans" in record or "resource_spans" in record:
        return spans_in(record)
    if record.get("schemaType") == "ModelInvocationLog":
        return (_with_bedrocks_counts(record),)
    if buckets := [each for each in objects_in(record.get("data", [record])) if _is_a_bucket(each)]:
        return [{**bucket, "results": None, **row} for bucket in buckets for row in objects_in(bucket["results"])]
    return _prompts_of_a_result(record) or (record,)


def _is_a_bucket(fields: Json) -> bool:
    """OpenAI's and Anthropic's usage APIs give one for each period."""
    return "results" in fields and ("start_time" in fields or "starting_at" in fields)


def _usages_by_model(record: Json) -> list[Json]:
    """LangChain's usage callback has each model's name as a key."""
    for name, usage in record.items():
        if type(usage) is not dict or "total_tokens" not in usage or "model" in usage or "usage" in name:
            return []
    return [{"model": model, "usage": usage} for model, usage in record.items()]


def _prompts_of_a_result(result: Json) -> list[Json]:
    """LangChain's LLMResult has a list of replies for each prompt. Its own sum, where it has one, lacks the tier."""
    prompts = result.get("generations")
    replies = [objects_in(each)[:1] for each in prompts] if isinstance(prompts, list) else []
    has_usage = (
        any(value_at(reply, f"0.message.{path}") not in (MISSING, None) for path in LANGCHAINS_USAGES)
        for reply in replies
    )
    return [result | {"generations": [reply], "llm_output": None} for reply in replies] if all(has_usage) else []


def _with_bedrocks_counts(record: Json) -> Json:
    """The log of a streamed call has no reply with a usage in it, only counts beside the request and the reply."""
    if isinstance(value_at(record, "output.outputBodyJson.usage"), dict):
        return record
    counts = {
        "input_tokens": "input.inputTokenCount",
        "cache_read_input_tokens": "input.cacheReadInputTokenCount",
        "cache_creation_input_tokens": "input.cacheWriteInputTokenCount",
        "output_tokens": "output.outputTokenCount",
    }
    return record | {
        "usage": {name: n for name, path in counts.items() if (n := value_at(record, path)) is not MISSING}
    }

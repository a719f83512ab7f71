"""Where a log's lines and its requests are not one to one: many requests in a record, or one on many lines."""

from collections.abc import Iterable, Iterator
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


def without_earlier_chunks(lines: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    """Of the lines in a row that are parts of one reply, only the last has its whole usage."""
    held, held_id = None, None
    for line in lines:
        reply_id = _id_if_in_parts(line[1])
        if held and reply_id != held_id:
            yield held
        if reply_id and not _is_the_last_part(line[1]):
            held, held_id = line, reply_id
        else:
            held = None
            yield line
    if held:
        yield held


def _id_if_in_parts(record: Any) -> Any:
    if type(record) is not dict or STREAM_MARKER_KEYS.isdisjoint(record):
        return None
    if record.get("object") == "chat.completion.chunk":
        return record.get("id")
    # An agent's transcript has a line for each block of a message.
    return record.get("requestId") if "uuid" in record and "message" in record else record.get("responseId")


def _is_the_last_part(record: Json) -> bool:
    return any(candidate.get("finishReason") for candidate in objects_in(record.get("candidates")))

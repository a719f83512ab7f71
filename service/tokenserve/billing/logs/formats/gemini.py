"""Gemini's replies, from its own API or from Vertex AI."""

from collections.abc import Iterator
from typing import Any

from tokenserve.base.fields import Json, object_in, objects_in
from tokenserve.billing.counting.providers.gemini import version_of
from tokenserve.billing.logs.calls import Call, Note, identity_of
from tokenserve.billing.logs.formats.base import LogFormat
from tokenserve.billing.logs.formats.replies import dated, recorded_in, text_or_none, unfinished
from tokenserve.billing.logs.usage import UsageFields
from tokenserve.billing.pricing.price_options import PriceOptions, tier_named
from tokenserve.errors import InvalidLog

MAY_BE_A_CHUNK = InvalidLog(
    "it has no responseId and no finishReason, and is billed as a whole reply; if it is a chunk, the bill is too high"
)

# A document's pages have the price of images.
MODALITIES = {"TEXT": "text", "AUDIO": "audio", "IMAGE": "image", "DOCUMENT": "image", "VIDEO": "video"}
# The Live API says "response" for "candidates".
USAGE = UsageFields(
    {
        "promptTokenCount": "input_tokens",
        "cachedContentTokenCount": "cache_read_tokens",
        "toolUsePromptTokenCount": "input_tokens input_tool_tokens",
        "candidatesTokenCount": "output_tokens",
        "responseTokenCount": "output_tokens",
        "thoughtsTokenCount": "output_tokens output_reasoning_tokens",
        "totalTokenCount": "total_tokens",
    }
    | {
        f"{part}TokensDetails.{modality}.tokenCount": units.format(kind)
        for modality, kind in MODALITIES.items()
        for part, units in {
            "prompt": "input_{0}_tokens",
            "cache": "cache_{0}_read_tokens",
            "toolUsePrompt": "input_{0}_tokens input_{0}_tool_tokens",
            "candidates": "output_{0}_tokens",
            "response": "output_{0}_tokens",
        }.items()
    },
    free=["*.modality", "*.modality_unspecified.token_count", "traffic_type", "service_tier"],
)


class GeminiReplies(LogFormat):
    """A reply, or all the chunks that share a responseId, is a call. A chunk's counts are running totals.

    Vertex AI gives counts only in the last chunk. Written from the types of google-genai 3.12.
    """

    name = "gemini"
    markers = (
        "usageMetadata candidates",
        "usageMetadata modelVersion",
        "usageMetadata responseId",
        "candidates responseId",
    )
    is_often_wrapped = True

    def recognizes(self, record: Json) -> bool:
        return _has_counts(record) or _is_an_early_chunk(record)

    def read(self, record: Json) -> Iterator[Call | Note]:
        call = call_of(record, self.log.options.model)
        if call.identity is None and record.get("candidates") and not _has_ended(record):
            yield Note(MAY_BE_A_CHUNK)
        yield call


def call_of(reply: Json, model: str | None = None) -> Call:
    """One reply or chunk. `model` is for where it names none."""
    usage = _usage_of(reply)
    is_early = not _has_counts(reply) and _is_an_early_chunk(reply)
    recorded = unfinished() if is_early else recorded_in(usage, USAGE)
    recorded.usage.setdefault("output_tokens", 0)  # Google leaves out a count of 0.
    served = text_or_none(_either(reply, "modelVersion", "model_version")) or text_or_none(reply.get("model"))
    if queries := sum(map(_queries_in, objects_in(reply.get("candidates")))):
        # Before version 3, a prompt is billed once however many searches it leads to.
        recorded.usage["web_searches"] = queries if version_of(served or model or "") >= 3 else 1
    traffic = _either(usage, "trafficType", "traffic_type")
    identity = identity_of(_either(reply, "responseId", "response_id"), served)
    call = Call(recorded, None, served, "vertex_ai" if traffic else None, identity)
    if tier := _either(usage, "serviceTier", "service_tier") or traffic:
        call.price_options = PriceOptions(tier_named(tier) or tier_named(traffic))
    return dated(call, reply, "createTime", "create_time")


def _either(fields: Json, camel: str, snake: str) -> Any:
    """The API writes camel case, and the Python SDK snake case."""
    return fields.get(camel) or fields.get(snake)


def _usage_of(reply: Json) -> Json:
    return object_in(_either(reply, "usageMetadata", "usage_metadata"))


def _has_counts(reply: Json) -> bool:
    return bool(_either(_usage_of(reply), "promptTokenCount", "prompt_token_count"))


def _has_ended(reply: Json) -> bool:
    return any(_either(each, "finishReason", "finish_reason") for each in objects_in(reply.get("candidates")))


def _is_an_early_chunk(reply: Json) -> bool:
    has_id = text_or_none(_either(reply, "responseId", "response_id"))
    return bool(has_id and objects_in(reply.get("candidates")) and (_usage_of(reply) or not _has_ended(reply)))


def _queries_in(candidate: Json) -> int:
    grounding = object_in(_either(candidate, "groundingMetadata", "grounding_metadata"))
    queries = _either(grounding, "webSearchQueries", "web_search_queries")
    return len(queries) if type(queries) is list else 0

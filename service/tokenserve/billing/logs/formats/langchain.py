"""LangChain's messages, results and usage callback."""

import re
from collections.abc import Collection, Iterator

from tokenserve.base.fields import Json, object_in, objects_in
from tokenserve.base.records.json_values import unpacked
from tokenserve.billing.logs.calls import SHORTEST_UNIQUE_ID, Call, NotBilled
from tokenserve.billing.logs.formats import anthropic, openai
from tokenserve.billing.logs.formats.base import Found, LogFormat
from tokenserve.billing.logs.formats.traces import each_apart, first_text
from tokenserve.billing.logs.usage import UsageFields
from tokenserve.billing.logs.values import count_of
from tokenserve.billing.pricing.price_options import PriceOptions, tier_named
from tokenserve.errors import InvalidLog

NOT_A_MODEL = re.compile(r"usage|token|^(?:id|model|timestamp|time|date)$", re.IGNORECASE)
TIERS = ("flex", "priority")
USAGE = UsageFields(
    {
        "input_tokens": "input_tokens",
        "output_tokens": "output_tokens",
        "total_tokens": "total_tokens",
        "input_token_details.audio": "input_audio_tokens",
        "output_token_details.audio": "output_audio_tokens",
        # Where it has these, it sets cache_creation to 0.
        "input_token_details.ephemeral_5m_input_tokens": "cache_write_5m_tokens",
        "input_token_details.ephemeral_1h_input_tokens": "cache_write_1h_tokens",
    }
    | {
        path.format(tier): unit
        for tier in ("", "flex_", "priority_")
        for path, unit in (
            ("input_token_details.{}cache_read", "cache_read_tokens"),
            ("input_token_details.{}cache_creation", "cache_write_tokens"),
            ("output_token_details.{}reasoning", "output_reasoning_tokens"),
        )
    },
    free=["*_details.flex", "*_details.priority", "*_cost", "*_cost_details.*"],
)
OWN_TYPES = ("ai", "human", "AIMessageChunk")
FROM_THE_CACHE = "LangChain answered it from its own cache"


class LangChainMessages(LogFormat):
    """A model's message is a call, and so is the first message for each prompt of an LLMResult.

    The provider's id identifies it, or else the message's. Written from what langchain-core 1.9.8, langchain-openai
    1.8.11 and langchain-anthropic 1.9.3 write with model_dump, dumpd and message_to_dict.
    """

    name = "langchain"
    markers = ("type content", "type data", "lc kwargs", "content response_metadata", "generations llm_output")
    is_often_wrapped = True

    def recognizes(self, record: Json) -> bool:
        if "generations" in record or "lc" in record:
            return "generations" in record or "content" in object_in(record.get("kwargs"))
        message = _opened(record)
        return "response_metadata" in message or ("content" in message and message.get("type") in OWN_TYPES)

    def read(self, record: Json) -> Iterator[Found]:
        if "generations" not in record:
            return _read_message(record)
        messages = messages_in(record)
        return each_apart(map(_read_message, messages)) if len(messages) > 1 else _read_message(messages[0])


class LangChainCallback(LogFormat):
    """The usage_metadata of a UsageMetadataCallbackHandler, which has a sum for each model and no identity.

    Written from langchain-core 1.9.8.
    """

    name = "langchain-callback"
    markers = ("",)  # Its keys are models' names.

    @classmethod
    def may_have_keys(cls, keys: Collection[str]) -> bool:
        return bool(keys) and not any(map(NOT_A_MODEL.search, keys))

    def recognizes(self, record: Json) -> bool:
        return all(
            type(usage) is dict and "total_tokens" in usage and "input_tokens" in usage and "model" not in usage
            for usage in record.values()
        )

    def read(self, record: Json) -> Iterator[Call]:
        for model, usage in record.items():
            if type(usage) is not dict or not (recorded := USAGE.read(usage)):
                raise InvalidLog("it is not a usage for each model")
            yield Call(recorded, served=model, price_options=PriceOptions(tier_of(usage)), may_be_a_sum=True)


def tier_of(usage: Json) -> str | None:
    """LangChain counts the tokens of OpenAI's other tiers apart."""
    details = object_in(usage.get("input_token_details"))
    for tier in TIERS:
        if details.get(tier) is not None:
            on_the_tier = sum(count_of(details.get(name) or 0, name) for name in (tier, f"{tier}_cache_read"))
            if on_the_tier != count_of(usage.get("input_tokens"), "input_tokens"):
                raise InvalidLog("it sums calls on several tiers", remedy="log each call's message")
            return tier
    return None


def messages_in(result: Json) -> list[Json]:
    """One for each prompt. The other replies to a prompt repeat the usage of the first."""
    prompts = unpacked(result.get("generations"))
    firsts = [reply for each in (prompts if type(prompts) is list else ()) for reply in objects_in(each)[:1]]
    messages = [_opened(object_in(_opened(reply).get("message"))) for reply in firsts]
    if messages and all(map(_has_usage, messages)):
        return messages
    # A model that is not a chat model has only the result's sum.
    return [{"response_metadata": unpacked(result.get("llm_output")), "prompts": max(len(firsts), 1)}]


def _opened(record: Json) -> Json:
    return object_in(record.get("kwargs") or record.get("data")) or record


def _has_usage(message: Json) -> bool:
    about = object_in(message.get("response_metadata"))
    return bool(message.get("usage_metadata") or about.get("token_usage") or about.get("usage"))


def _read_message(record: Json) -> Iterator[Call]:
    message = _opened(record)
    call, is_a_chunk = call_of(message), message.get("type") == "AIMessageChunk"
    if is_from_the_cache(message):
        raise NotBilled(FROM_THE_CACHE)
    if call.recorded is None:
        if (call.served and not is_a_chunk) or "prompts" in message:
            raise InvalidLog("the reply has no usage")
    elif is_a_chunk and not call.recorded.usage["input_tokens"]:
        raise InvalidLog("the chunk has only a part of its reply's usage", remedy="log the sum of a reply's chunks")
    else:
        yield call


def is_from_the_cache(message: Json) -> bool:
    return object_in(unpacked(message.get("usage_metadata"))).get("total_cost") == 0


def call_of(message: Json) -> Call:
    """It has no usage if the message has none."""
    usage, about = (object_in(unpacked(message.get(name))) for name in ("usage_metadata", "response_metadata"))
    raw = object_in(about.get("token_usage") or about.get("usage"))
    # Anthropic's own usage also has the searches, the speed and the region. A stream's may not be the final one.
    is_claudes = "input_tokens" in raw and "total_tokens" not in raw
    if is_claudes and (not usage or usage.get("output_tokens") == raw.get("output_tokens")):
        call = anthropic.call_of({"usage": raw})
    else:
        recorded = USAGE.read(usage) if usage else openai.CHAT_USAGE.read(raw)
        if recorded and type(content := message.get("content")) is list:  # It has a Response's searches.
            recorded = openai.with_tool_fees(recorded, {"output": content})
        call = Call(recorded, price_options=PriceOptions(tier_of(usage) or tier_named(about.get("service_tier"))))
    call.served = first_text(about, "model_name", "model", "model_id")
    call.seller = first_text(about, "model_provider")
    call.time, call.time_field = about.get("created_at"), "created_at"
    ids = (first_text(about, "id"), first_text(message, "id"))
    call.identity = next((each for each in ids if each and len(each) >= SHORTEST_UNIQUE_ID), None)
    if type(prompts := message.get("prompts")) is int and prompts > 1:
        call.requests = prompts
    return call

"""OpenAI's replies, and those of the servers that speak its protocol."""

from collections.abc import Iterable
from decimal import Decimal

from tokenserve.base.fields import Json, object_in, objects_in
from tokenserve.billing.logs.calls import Call, identity_of
from tokenserve.billing.logs.formats.base import LogFormat
from tokenserve.billing.logs.formats.replies import recorded_in, text_or_none
from tokenserve.billing.logs.usage import RecordedUsage, UsageFields
from tokenserve.billing.logs.values import count_of
from tokenserve.billing.pricing.price_options import PriceOptions, tier_named

# Servers add their timings and their own costs.
NOT_COUNTS = ("*_time", "*_ms", "*cost", "cost_*", "*_per_second", "latency_checkpoint.*")
# xAI and OpenRouter also count each kind of tool by itself.
SUMS_OF_TOOLS = ("num_server_side_tools_used", "server_tool_use_details.tool_calls_*")
OBJECTS = ("chat.completion", "text_completion", "response", "response.compaction", "realtime.response")
UNPRICED_CALLS = ("code_interpreter_call", "image_generation_call")
XAIS_TICKS_IN_A_DOLLAR = Decimal(10**10)

CHAT_USAGE = UsageFields(
    {
        "prompt_tokens": "input_tokens",
        "completion_tokens": "output_tokens",
        "total_tokens": "total_tokens",
        "prompt_tokens_details.cached_tokens": "cache_read_tokens",
        "prompt_tokens_details.cache_write_tokens": "cache_write_tokens",
        "completion_tokens_details.reasoning_tokens": "output_reasoning_tokens",
    }
    | {
        f"{details}.{kind}_tokens": unit.format(kind)
        for kind in ("text", "audio", "image", "video")
        for details, unit in (
            ("prompt_tokens_details", "input_{}_tokens"),
            ("prompt_tokens_details.cached_tokens_details", "cache_{}_read_tokens"),
            ("completion_tokens_details", "output_{}_tokens"),
        )
    },
    repeats={
        "input_tokens": "input_tokens",
        "output_tokens": "output_tokens",
        "prompt_cache_hit_tokens": "cache_read_tokens",  # DeepSeek.
        "num_cached_tokens": "cache_read_tokens",  # Mistral.
        "prompt_token_details.cached_tokens": "cache_read_tokens",  # Mistral.
        "cached_tokens": "cache_read_tokens",  # Moonshot and Together.
        "reasoning_tokens": "output_reasoning_tokens",  # SGLang and Together.
        # LiteLLM's proxy adds these to a reply of Claude's. Its prompt_tokens has them already.
        "cache_read_input_tokens": "cache_read_tokens",
        "cache_creation_input_tokens": "cache_write_tokens",
        "prompt_tokens_details.cache_creation_tokens": "cache_write_tokens",
        "prompt_tokens_details.cache_creation_token_details.ephemeral_5m_input_tokens": "cache_write_5m_tokens",
        "prompt_tokens_details.cache_creation_token_details.ephemeral_1h_input_tokens": "cache_write_1h_tokens",
        "prompt_tokens_details.web_search_requests": "web_searches",
        "server_tool_use.web_search_requests": "web_searches",
        "server_tool_use_details.web_search_requests": "web_searches",  # OpenRouter.
    },
    free=[
        *NOT_COUNTS,
        *SUMS_OF_TOOLS,
        "*_prediction_tokens",
        "prompt_cache_miss_tokens",
        "*.web_fetch_requests",
        "*.ttl_30m_tokens",
    ],
)
# The Images API has the same names, and the Realtime API has "token_details" for "tokens_details".
RESPONSES_USAGE = UsageFields(
    {"input_tokens": "input_tokens", "output_tokens": "output_tokens", "total_tokens": "total_tokens"}
    | {
        path.format(details): unit
        for details in ("tokens_details", "token_details")
        for path, unit in {
            "input_{}.cached_tokens": "cache_read_tokens",
            "input_{}.cache_write_tokens": "cache_write_tokens",
            "input_{}.text_tokens": "input_text_tokens",
            "input_{}.audio_tokens": "input_audio_tokens",
            "input_{}.image_tokens": "input_image_tokens",
            "input_{}.cached_tokens_details.text_tokens": "cache_text_read_tokens",
            "input_{}.cached_tokens_details.audio_tokens": "cache_audio_read_tokens",
            "input_{}.cached_tokens_details.image_tokens": "cache_image_read_tokens",
            "output_{}.reasoning_tokens": "output_reasoning_tokens",
            "output_{}.text_tokens": "output_text_tokens",
            "output_{}.audio_tokens": "output_audio_tokens",
            "output_{}.image_tokens": "output_image_tokens",
        }.items()
    },
    repeats={"server_side_tool_usage_details.web_search_calls": "web_searches"},  # xAI.
    free=[*NOT_COUNTS, *SUMS_OF_TOOLS, "*.ttl_30m_tokens", "context_details.*"],
)


class OpenAIReplies(LogFormat):
    """A reply of the Chat Completions, Completions, Responses, Embeddings or Images API is a call, known by its id.

    Written from the types of openai 3.76, groq 1.7 and mistralai 3.14, from genai-prices 0.4's extractors, and from
    published replies of Azure, OpenRouter and xAI.
    """

    name = "openai"
    markers = ("object usage", "choices usage", "output usage", "created data usage")
    is_often_wrapped = True

    def recognizes(self, record: Json) -> bool:
        if type(usage := record.get("usage")) is not dict or not usage:
            return False
        if record.get("object") in OBJECTS or "choices" in record:
            return True
        return _is_embeddings(record) or _is_images(record) or _has_tool_calls(record)

    def read(self, record: Json) -> Iterable[Call]:
        return (call_of(record),)


def call_of(reply: Json) -> Call:
    """One reply, or the chunk of a stream that has its usage. It raises InvalidLog if there is none."""
    usage = object_in(reply.get("usage"))
    recorded = recorded_in(usage, CHAT_USAGE if "prompt_tokens" in usage else RESPONSES_USAGE)
    call = Call(recorded, None, text_or_none(reply.get("model")))
    if "output" in reply or "tool_usage" in reply:
        call.recorded = with_tool_fees(recorded, reply)
    elif reply.get("object") == "list":
        call.api = "openai-embeddings"
    elif "b64_json" in reply or ("data" in reply and _is_images(reply)):
        call.recorded = _of_images(recorded, reply)
    call.time_field = name = "created" if "created" in reply else "created_at"
    call.time = reply.get(name) or None
    if reply_id := reply.get("id"):
        call.identity = identity_of(reply_id, call.served, call.time, recorded.usage["input_tokens"])
    if tier := reply.get("service_tier") or usage.get("service_tier"):  # Mistral has it in the usage.
        call.price_options = PriceOptions(tier_named(tier))
    call.seller = seller_of(reply)
    if type(ticks := usage.get("cost_in_usd_ticks")) is int:
        call.seller, call.own_cost = call.seller or "x-ai", ticks / XAIS_TICKS_IN_A_DOLLAR
    elif "cost" in usage:
        # With the user's own key, OpenRouter's cost is only its fee.
        details = object_in(usage.get("cost_details"))
        call.own_cost = details.get("upstream_inference_cost") if usage.get("is_byok") else usage["cost"]
    return call


def seller_of(reply: Json) -> str | None:
    if type(reply_id := reply.get("id")) is str and reply_id.startswith("gen-"):
        return "openrouter"
    if reply.get("x_groq"):
        return "groq"
    if reply.get("prompt_filter_results"):
        return "azure"
    return "ollama" if reply.get("system_fingerprint") == "fp_ollama" else None


def with_tool_fees(recorded: RecordedUsage, reply: Json) -> RecordedUsage:
    """Adds what a Response shows to be billed outside its usage: searches, and other work that was done for it."""
    items = objects_in(reply.get("output"))
    kinds = [item.get("type") for item in items]
    billed = object_in(object_in(reply.get("tool_usage")).get("web_search")).get("num_requests")
    if billed is None:
        # Opening a page and looking through it are free.
        actions = [object_in(item.get("action")) for item in items if item.get("type") == "web_search_call"]
        billed = sum(action.get("type", "search") == "search" for action in actions)
    fees = {"web_searches": count_of(billed, "num_requests"), "storage_searches": kinds.count("file_search_call")}
    usage = recorded.usage | {unit: count for unit, count in fees.items() if count and unit not in recorded.usage}
    return RecordedUsage(usage, recorded.unknown + tuple(kind for kind in UNPRICED_CALLS if kind in kinds))


def _has_tool_calls(reply: Json) -> bool:
    """A log may keep only part of a Response, and the calls in it have fees."""
    has_calls = any(str(item.get("type")).endswith("_call") for item in objects_in(reply.get("output")))
    return has_calls and ("input_tokens" in reply["usage"] or "prompt_tokens" in reply["usage"])


def _is_embeddings(reply: Json) -> bool:
    return reply.get("object") == "list" and "prompt_tokens" in object_in(reply.get("usage"))


def _is_images(reply: Json) -> bool:
    return any("b64_json" in each or "url" in each for each in objects_in(reply.get("data")))


def _of_images(recorded: RecordedUsage, reply: Json) -> RecordedUsage:
    """Where the output is not broken down, it is all image."""
    usage, unknown = recorded
    if "output_text_tokens" not in usage and usage.get("output_tokens"):
        usage.setdefault("output_image_tokens", usage["output_tokens"])
    return RecordedUsage(usage, (*unknown, "svg_usage") if reply.get("svg_usage") else unknown)

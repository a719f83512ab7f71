"""What a span's attributes say of a call, by the GenAI conventions, OpenLLMetry's, OpenInference's or Vercel's."""

from functools import lru_cache

from tokenserve.base.fields import Json, object_in, objects_in
from tokenserve.base.records.json_values import unpacked
from tokenserve.billing.logs.calls import SHORTEST_UNIQUE_ID, Call
from tokenserve.billing.logs.formats import anthropic, openai, vercel
from tokenserve.billing.logs.formats.traces import first_text
from tokenserve.billing.logs.usage import UsageFields
from tokenserve.billing.pricing.price_options import PriceOptions, tier_named
from tokenserve.errors import InvalidLog

PREFIXES = ("gen_ai.usage.", "llm.token_count.", "llm.usage.", "ai.usage.")
# A span may follow several conventions at once, so no field adds to another. The input has the cached tokens in each.
SPELLINGS = {
    "input_tokens": "input_tokens prompt_tokens prompt",
    "output_tokens": "output_tokens completion_tokens completion",
    "total_tokens": "total_tokens total",
    "cache_read_tokens": "cache_read.input_tokens cache_read_input_tokens prompt_details.cache_read "
    "input_tokens.cached details.cache_read_tokens cached_tokens",
    "cache_write_tokens": "cache_write.input_tokens cache_creation.input_tokens cache_creation_input_tokens "
    "prompt_details.cache_write input_tokens.cache_write details.cache_write_tokens",
    "output_reasoning_tokens": "reasoning.output_tokens reasoning_tokens completion_details.reasoning "
    "output_tokens.reasoning details.reasoning_tokens",
    "input_audio_tokens": "audio.input_tokens prompt_details.audio",
    "output_audio_tokens": "audio.output_tokens completion_details.audio",
    "input_text_tokens": "text.input_tokens",
    "output_text_tokens": "text.output_tokens",
    "input_image_tokens": "image.input_tokens",
    "output_image_tokens": "image.output_tokens",
    "cache_text_read_tokens": "text.cache_read.input_tokens",
    "cache_audio_read_tokens": "audio.cache_read.input_tokens",
    "cache_image_read_tokens": "image.cache_read.input_tokens",
}
USAGE = UsageFields(
    {},
    {**vercel.USAGE.repeats} | {name: unit for unit, names in SPELLINGS.items() for name in names.split()},
    free=[*vercel.USAGE.free, "cost", "*_cost"],
)
ASKED = ("gen_ai.request.model", "llm.request.model_name", "llm.request.model", "ai.model.id")
SERVED = ("gen_ai.response.model", "llm.model_name", "ai.response.model", "embedding.model_name")
SELLER = ("gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system", "ai.model.provider")
TIER = ("openai.response.service_tier", "gen_ai.openai.response.service_tier", "openai.request.service_tier")
KIND = ("ai.operationId", "gen_ai.operation.name", "openinference.span.kind", "traceloop.span.kind")
CALLS = frozenset(("chat", "text_completion", "generate_content", "embeddings", "LLM", "EMBEDDING"))
WRAPPERS = frozenset((
    "invoke_agent", "create_agent", "agent_step", "execute_tool", "invoke_workflow", "AGENT", "CHAIN", "TOOL",
    "agent", "workflow", "task", "tool",
))  # fmt: skip
AS_VERCELS = {"input_tokens": "inputTokens", "output_tokens": "outputTokens"}
VERCELS_CALLS = (".doGenerate", ".doStream", ".doEmbed")


def is_a_call(kind: str) -> bool:
    return kind in CALLS or kind.endswith(VERCELS_CALLS)


def is_around_calls(kind: str | None) -> bool:
    return kind is not None and (kind in WRAPPERS or (kind.startswith("ai.") and not is_a_call(kind)))


def call_of(attributes: Json, kind: str | None) -> Call:
    """It has no usage if the span has none."""
    usage = {name: value for key, name in _usage_keys(tuple(attributes)) if (value := attributes[key]) is not None}
    seller = first_text(attributes, *SELLER)
    # OpenInference keeps the provider's reply, which has the id, the tier and the cache's lifetime.
    reply = object_in(unpacked(attributes.get("output.value"))) if kind == "LLM" else {}
    if usage.keys() <= {"inputTokenDetails.noCacheTokens", "outputTokenDetails.textTokens"}:
        call = Call()
    elif kind and kind.startswith("ai."):
        # An outer span has the metadata of its last step only.
        metadata = {} if is_around_calls(kind) else object_in(unpacked(attributes.get("ai.response.providerMetadata")))
        usage = {AS_VERCELS.get(name, name): value for name, value in usage.items()}
        call = vercel.call_of(usage, metadata, seller, is_a_span=True)
    elif reply.get("type") == "message" and "input_tokens" in object_in(reply.get("usage")):
        call = anthropic.call_of(reply)
    else:
        tier = tier_named(first_text(attributes, *TIER) or reply.get("service_tier"))
        call = Call(price_options=PriceOptions(tier))
        try:
            call.recorded = USAGE.read_flat(usage)
        except InvalidLog as error:
            # The advice to rename fields is for people's own logs.
            raise (InvalidLog(error.cause) if type(error) is InvalidLog else error) from None
        if call.recorded and "output" in reply:
            call.recorded = openai.with_tool_fees(call.recorded, reply)
    call.asked, call.served = first_text(attributes, *ASKED), first_text(attributes, *SERVED)
    call.seller = vercel.seller_of(seller)
    reply_id = first_text(attributes, "gen_ai.response.id", "ai.response.id") or first_text(reply, "id") or ""
    call.identity = reply_id if len(reply_id) >= SHORTEST_UNIQUE_ID else None
    call.own_cost = attributes.get("llm.cost.total") or attributes.get("gen_ai.usage.cost")
    return call


@lru_cache(maxsize=256)
def _usage_keys(keys: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(key, key.removeprefix(prefix)) for key in keys for prefix in PREFIXES if key.startswith(prefix)]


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

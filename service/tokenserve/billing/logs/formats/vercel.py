"""The results of Vercel's AI SDK."""

from collections.abc import Iterator

from tokenserve.base.fields import Json, object_in, objects_in
from tokenserve.billing.logs.calls import Call, Note, identity_of
from tokenserve.billing.logs.formats import anthropic
from tokenserve.billing.logs.formats.base import Found, LogFormat
from tokenserve.billing.logs.formats.traces import each_apart, first_text
from tokenserve.billing.logs.usage import UsageFields, flattened
from tokenserve.billing.logs.values import count_of
from tokenserve.billing.pricing.price_options import PriceOptions, tier_named
from tokenserve.catalog.model_names import seller_named
from tokenserve.errors import InvalidLog

USAGE = UsageFields(
    {"inputTokens": "input_tokens", "outputTokens": "output_tokens", "totalTokens": "total_tokens"},
    repeats={
        "inputTokenDetails.cacheReadTokens": "cache_read_tokens",
        "inputTokenDetails.cacheWriteTokens": "cache_write_tokens",
        "outputTokenDetails.reasoningTokens": "output_reasoning_tokens",
        # Before version 6.
        "cachedInputTokens": "cache_read_tokens",
        "reasoningTokens": "output_reasoning_tokens",
        "promptTokens": "input_tokens",
        "completionTokens": "output_tokens",
        "tokens": "input_tokens",  # Of an embedding.
        # What only the provider's own usage has.
        "raw.cache_creation.ephemeral_5m_input_tokens": "cache_write_5m_tokens",
        "raw.cache_creation.ephemeral_1h_input_tokens": "cache_write_1h_tokens",
        "raw.server_tool_use.web_search_requests": "web_searches",
        "raw.prompt_tokens_details.audio_tokens": "input_audio_tokens",
        "raw.completion_tokens_details.audio_tokens": "output_audio_tokens",
        "raw.promptTokensDetails.AUDIO.tokenCount": "input_audio_tokens",
        "raw.cacheTokensDetails.AUDIO.tokenCount": "cache_audio_read_tokens",
        "raw.candidatesTokensDetails.IMAGE.tokenCount": "output_image_tokens",
        "raw.cacheDetails.1h.inputTokens": "cache_write_1h_tokens",
    },
    free=["inputTokenDetails.noCacheTokens", "outputTokenDetails.textTokens", "raw.*"],
)
TOTAL_DIFFERS = Note(InvalidLog("its totalUsage differs from the sum of its steps, which is what is billed"))


class VercelResults(LogFormat):
    """Each step of a result is a call, which the id of its response identifies.

    Written from the results of `ai` 5.0.299, 6.0.347 and 7.0.185, and its providers for Anthropic, OpenAI and Bedrock.
    """

    name = "vercel-ai"
    markers = ("steps", "usage response")
    is_often_wrapped = True

    def recognizes(self, record: Json) -> bool:
        step = _steps_of(record)[0]
        return "modelId" in object_in(step.get("response")) and "totalTokens" in object_in(step.get("usage"))

    def read(self, record: Json) -> Iterator[Found]:
        steps = _steps_of(record)
        yield from each_apart(map(_read_step, steps)) if len(steps) > 1 else _read_step(steps[0])
        if type(total := object_in(record.get("totalUsage")).get("totalTokens")) is int:
            counts = [object_in(step.get("usage")).get("totalTokens") for step in steps]
            if total != sum(count for count in counts if type(count) is int):
                yield TOTAL_DIFFERS


def _steps_of(result: Json) -> list[Json]:
    return objects_in(result.get("steps")) or [result]


def _read_step(step: Json) -> Iterator[Call]:
    response, model = object_in(step.get("response")), object_in(step.get("model"))
    metadata = object_in(step.get("providerMetadata"))
    provider = first_text(model, "provider") or next(iter(metadata), None)
    call = call_of(flattened(object_in(step.get("usage"))), metadata, provider, is_a_span=False)
    if call.recorded is None:
        raise InvalidLog("the result has no usage")
    call.asked, call.served = first_text(model, "modelId"), first_text(response, "modelId")
    call.time, call.time_field = response.get("timestamp"), "response.timestamp"
    call.identity = identity_of(response.get("id"), call.served, call.time)
    yield call


def call_of(usage: Json, metadata: Json, provider: str | None, is_a_span: bool) -> Call:
    """The usage, seller and tier of a step or a span. `usage` is flat, and `metadata` is its providerMetadata."""
    claudes, openais = object_in(metadata.get("anthropic")), object_in(metadata.get("openai"))
    raw = object_in(claudes.get("usage"))
    if "input_tokens" in raw:
        output = usage.get("outputTokens", usage.get("completionTokens"))
        # A stream's raw usage may be that of its first event.
        call = anthropic.call_of({"usage": raw if raw.get("iterations") else raw | {"output_tokens": output}})
    else:
        call = Call(price_options=PriceOptions(tier_named(openais.get("serviceTier"))))
        if read := openais.get("cachedPromptTokens"):
            usage = usage | {"cachedInputTokens": read}
        doubts: tuple[str, ...] = ()
        keeps_cached_apart = provider and ("anthropic" in provider or "bedrock" in provider)
        if keeps_cached_apart and "inputTokenDetails.noCacheTokens" not in usage:
            usage, doubts = _with_the_cached(usage, metadata, is_a_span)
        if recorded := USAGE.read_flat(usage):
            call.recorded = recorded._replace(unknown=recorded.unknown + doubts)
    call.seller = seller_of(provider)
    return call


def _with_the_cached(usage: Json, metadata: Json, is_a_span: bool) -> tuple[Json, tuple[str, ...]]:
    """Before version 6, Anthropic's and Bedrock's input leaves out the cached tokens."""
    said = object_in(metadata.get("anthropic")) | object_in(object_in(metadata.get("bedrock")).get("usage"))
    read = count_of(usage.get("cachedInputTokens") or said.get("cacheReadInputTokens") or 0, "cachedInputTokens")
    written = count_of(said.get("cacheCreationInputTokens") or said.get("cacheWriteInputTokens") or 0, "a cache write")
    if not read + written:
        return usage, ()
    fresh = count_of(usage.get("inputTokens", usage.get("promptTokens")), "inputTokens")
    usage = usage | {"cachedInputTokens": read, "inputTokenDetails.cacheWriteTokens": written}
    # A span does not say which version wrote it.
    if is_a_span and fresh >= read + written:
        return usage, ("any cached tokens that are not in inputTokens",)
    return usage | {"inputTokens": fresh + read + written, "totalTokens": 0}, ()


def seller_of(provider: str | None) -> str | None:
    """
    >>> seller_of("anthropic.messages"), seller_of("google.vertex.chat")
    ('anthropic', 'vertex_ai')
    """
    if provider is None or seller_named(provider):
        return provider
    return "vertex_ai" if "vertex" in provider else "bedrock" if "bedrock" in provider else provider.partition(".")[0]

"""OpenRouter's records of generations, and its daily activity."""

from collections.abc import Iterator
from decimal import Decimal

from tokenserve.base.fields import Json
from tokenserve.base.records.fields import plain_name
from tokenserve.billing.logs.calls import FAILED, Call, NotBilled, identity_of
from tokenserve.billing.logs.formats.base import Found
from tokenserve.billing.logs.formats.usage_reports import Cells, UsageReport, first_row, is_wrapped, rows_under
from tokenserve.billing.logs.usage import RecordedUsage, UsageFields, flattened
from tokenserve.billing.logs.values import dollars_in, is_true
from tokenserve.billing.pricing.price_options import PriceOptions, tier_named
from tokenserve.errors import InvalidLog, excerpt

# A record has many other numbers, such as its latency. Only a field with one of these words may be billed.
WORDS_OF_USAGE = ("tokens", "num", "cost", "usage")
FREE = (
    "*tokens_reasoning", "reasoning_tokens", "num_media_*", "usage", "total_cost", "cost_total", "cost_cache",
    "usage_cache", "usage_upstream", "upstream_inference_cost", "byok_usage_inference",
)  # fmt: skip
# Beside the native counts, which are billed, tokens_prompt and tokens_completion are by another tokenizer.
NATIVE_USAGE = UsageFields(
    {
        "native_tokens_prompt": "input_tokens",
        "native_tokens_cached": "cache_read_tokens",
        "native_tokens_completion": "output_tokens",
        "native_tokens_completion_images": "output_image_tokens",
    },
    free=(*FREE, "tokens_prompt", "tokens_completion"),
)
EXPORTED_USAGE = UsageFields(
    {"tokens_prompt": "input_tokens", "tokens_cached": "cache_read_tokens", "tokens_completion": "output_tokens"},
    free=FREE,
)
DAILY_USAGE = UsageFields({"prompt_tokens": "input_tokens", "completion_tokens": "output_tokens"}, free=FREE)
PRICED_BY_THE_TOKEN = ("", "completions", "embeddings")
# These choose a provider of the model, and have no entry of their own in the price list.
ROUTING_VARIANTS = ("", "standard", "nitro", "floor", "exacto")


class OpenRouterGeneration(UsageReport):
    """A record, or a row of the export, is one call. It has the id that its reply had.

    Written from GenerationResponseData in @openrouter/sdk 1.3.19, and from records and exports' headers in public
    repositories.
    """

    name = "openrouter-generation"
    markers = ("data", "native_tokens_prompt", "generation_id model_permaslug")

    def recognizes(self, record: Json) -> bool:
        return not is_wrapped(record) or Cells(first_row(record)).has("native_tokens_prompt")

    def rows_in(self, record: Json) -> list[Json]:
        return rows_under("data", record)

    def read_row(self, row: Json, cells: Cells) -> Iterator[Found]:
        if (kind := cells.text("api_type")) not in PRICED_BY_THE_TOKEN:
            raise InvalidLog(f"a generation of the type {excerpt(kind)} is not priced by its tokens")
        own_cost = _own_cost(cells)
        if cells.get("response_cache_source_id") and not own_cost:
            raise NotBilled("the gateway answered it from its own cache")
        is_native = cells.has("native_tokens_prompt")
        if cells.get("native_tokens_prompt" if is_native else "tokens_prompt") is None and not own_cost:
            raise NotBilled(FAILED)
        recorded = _usage_in(row, cells, NATIVE_USAGE if is_native else EXPORTED_USAGE)
        # The record has no count of them. It shows only that the cache added to the cost.
        if dollars_in(cells.get("cost_cache", "usage_cache")) or cells.text("cache_discount").startswith("-"):
            recorded = recorded._replace(unknown=(*recorded.unknown, "the surcharge for writes to the cache"))
        model, variant = cells.text("model", "model_permaslug"), cells.text("variant")
        yield Call(
            recorded,
            (model if variant in ROUTING_VARIANTS or ":" in model else f"{model}:{variant}") if model else None,
            seller="openrouter",
            identity=identity_of(cells.get("generation_id", "id"), model, cells.text("created_at")),
            time=cells.get("created_at"),
            time_field="created_at",
            price_options=PriceOptions(tier_named(cells.get("service_tier"))),
            own_cost=own_cost,
            record=row,
        )


class OpenRouterActivity(UsageReport):
    """A row sums a day's requests to one endpoint. Written from ActivityItem in @openrouter/sdk 1.3.19."""

    name = "openrouter-activity"
    markers = ("data", "model_permaslug prompt_tokens requests")

    def recognizes(self, record: Json) -> bool:
        return not is_wrapped(record) or Cells(first_row(record)).has("model_permaslug")

    def read_row(self, row: Json, cells: Cells) -> Iterator[Found]:
        call = Call(
            _usage_in(row, cells, DAILY_USAGE),
            self.model_in(cells, "model", "model_permaslug"),
            cells.text("model_permaslug") or None,
            seller="openrouter",
            time=cells.get("date"),
            time_field="date",
            requests=cells.count("requests") or 1,
            own_cost=_own_cost(cells),
            record=row,
        )
        yield self.keyed(call, map(cells.text, ("model_permaslug", "endpoint_id", "workspace_id")))


def _usage_in(row: Json, cells: Cells, fields: UsageFields) -> RecordedUsage:
    counts = {key: value for key, value in row.items() if any(word in plain_name(key) for word in WORDS_OF_USAGE)}
    if (recorded := fields.read_flat(flattened(counts))) is None:
        raise InvalidLog("it has no count of the tokens that were billed")
    output = recorded.usage.setdefault("output_tokens", 0)
    # Reasoning is billed as part of the output, although real records may count a little more of it than that.
    reasoning = max(map(cells.count, ("native_tokens_reasoning", "tokens_reasoning", "reasoning_tokens")))
    if reasoning and output:
        recorded.usage["output_reasoning_tokens"] = min(reasoning, output)
    return recorded


def _own_cost(cells: Cells) -> Decimal | None:
    """With the user's own key, the provider charges for the tokens, and OpenRouter only its fee."""
    upstream = cells.get("upstream_inference_cost") if is_true(cells.get("is_byok")) else None
    costs = cells.get("total_cost", "cost_total", "usage"), cells.get("byok_usage_inference") or upstream
    return sum(filter(None, map(dollars_in, costs)), Decimal(0)) or None

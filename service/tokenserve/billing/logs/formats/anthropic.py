"""Anthropic's replies."""

from tokenserve.base.fields import Json, objects_in
from tokenserve.billing.logs.calls import Call, identity_of
from tokenserve.billing.logs.usage import RecordedUsage, UsageFields
from tokenserve.billing.pricing.price_options import price_options_of
from tokenserve.errors import InvalidLog

USAGE = UsageFields(
    {
        "input_tokens": "input_tokens",
        "cache_read_input_tokens": "input_tokens cache_read_tokens",
        "cache_creation_input_tokens": "input_tokens cache_write_tokens",
        "cache_creation.ephemeral_5m_input_tokens": "cache_write_5m_tokens",
        "cache_creation.ephemeral_1h_input_tokens": "cache_write_1h_tokens",
        "output_tokens": "output_tokens",
        "output_tokens_details.thinking_tokens": "output_reasoning_tokens",
        "server_tool_use.web_search_requests": "web_searches",
    },
    free=["server_tool_use.web_fetch_requests", "service_tier", "speed", "inference_geo", "cost", "cost_details.*"],
)


def call_of(message: Json) -> Call:
    """One Message. It raises InvalidLog if that has no usage."""
    usage, model = message.get("usage"), message.get("model")
    if type(usage) is not dict or (recorded := USAGE.read(usage)) is None:
        raise InvalidLog("the reply has no usage")
    served = model if type(model) is str else None
    if iterations := usage.get("iterations"):
        recorded = _with_iterations(recorded, objects_in(iterations))
    identity = identity_of(message.get("id"), served, recorded.usage["input_tokens"])
    return Call(recorded, served=served, identity=identity, price_options=price_options_of(usage))


def _with_iterations(recorded: RecordedUsage, iterations: list[Json]) -> RecordedUsage:
    """The totals leave out compaction, which has the model's own price, and the work of other models."""
    usage, unknown = recorded
    fallback = next((each for each in iterations if each.get("type") == "fallback_message"), None)
    for iteration in iterations:
        kind = iteration.get("type")
        if kind == "compaction" and (more := USAGE.read(iteration)):
            for unit, count in more.usage.items():
                usage[unit] = usage.get(unit, 0) + count
            unknown += more.unknown
        elif kind == "advisor_message":
            unknown += ("an advisor model's tokens",)
        elif fallback and iteration.get("model") != fallback.get("model") and iteration.get("output_tokens"):
            unknown += ("the tokens of a model that declined",)
    return RecordedUsage(usage, tuple(dict.fromkeys(unknown)))

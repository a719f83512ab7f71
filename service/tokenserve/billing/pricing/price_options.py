"""What a request or a reply says about its own price, besides its tokens."""

from collections.abc import Iterator
from typing import NamedTuple

from tokenserve.base.fields import Json, count_in, object_in, objects_in

MOST_REPLIES = 1 << 16
USUAL_TIERS = ("batch", "flex", "priority")
STANDARD_TIERS = ("", "standard", "default", "auto", "standard_only", "unspecified", "on_demand")
# Google puts these before a tier's name.
TIER_PREFIXES = ("service_tier_", "traffic_type_", "on_demand_")


class PriceOptions(NamedTuple):
    tier: str | None = None  # None for the standard one.
    in_us_only: bool = False  # Anthropic's inference_geo.


def tier_named(name: object) -> str | None:
    """
    >>> tier_named("ON_DEMAND_FLEX"), tier_named("default")
    ('flex', None)
    """
    if not isinstance(name, str):
        return None
    tier = name.strip().lower()
    for prefix in TIER_PREFIXES:
        tier = tier.removeprefix(prefix)
    return None if tier in STANDARD_TIERS else tier


def price_options_of(request: Json) -> PriceOptions:
    tier = "fast" if request.get("speed") == "fast" else request.get("service_tier") or request.get("serviceTier")
    return PriceOptions(tier_named(tier), request.get("inference_geo") == "us")


def replies_asked(request: Json) -> int:
    """Each of several replies is billed, although the input is billed once."""
    config = object_in(request.get("generationConfig") or request.get("generation_config"))
    asked = request.get("n") or config.get("candidateCount") or config.get("candidate_count")
    # The Completions API writes `best_of` replies, of which it returns n, and does so for each prompt.
    each = max(count_in(asked, MOST_REPLIES), count_in(request.get("best_of"), MOST_REPLIES), 1)
    prompts = request.get("prompt")
    return each * len(prompts) if isinstance(prompts, list) and prompts and not isinstance(prompts[0], int) else each


def caches_for_an_hour(request: Json) -> bool:
    """Whether Anthropic's cache markers all ask for the dearer lifetime. With both, the split cannot be known."""
    controls = (part.get("cache_control") for part in _parts(request))
    lifetimes = {control.get("ttl") == "1h" for control in controls if isinstance(control, dict)}
    return lifetimes == {True}


def _parts(request: Json) -> Iterator[Json]:
    yield request
    yield from objects_in(request.get("system"))
    yield from objects_in(request.get("tools"))
    for message in objects_in(request.get("messages")):
        yield message
        yield from objects_in(message.get("content"))

"""Takes a model's name apart, however a cloud or a gateway spells it. Every interface resolves names through this."""

import re
import tomllib
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

LONGEST_NAME = 256

BEDROCK_ARN = re.compile(r"arn:aws[\w-]*:bedrock:[^/]*/")
BEDROCK_ROUTE = re.compile(r"(?:(?:converse|invoke|[a-z]{2}-(?!gov-)[a-z-]+-\d)/)*")
# These say how a gateway sends a request, and change neither its model nor its price.
GATEWAY_ROUTE = re.compile(r"^litellm_proxy/|(?:(?<=azure/)|(?<=openai/))(?:(?:responses|global|global-standard)/)+")
# What else stands before a model's name in these clouds, such as eu/, is a region with prices that the list lacks.
CLOUDS = ("aws", "azure")
BEDROCK_ID = re.compile(r"(?:[a-z-]{2,6}\.)?(?P<maker>[a-z\d]+)\.(?P<model>.+?)(?:-v?\d+:\d+|-v\d+)?(?::\d+k)?")
VERTEX_PATH = re.compile(r"(?:projects/[^/]+/locations/[^/]+/)?publishers/[^/]+/models/")
GOOGLE_RESOURCES = ("models/gemini", "models/gemma")
VERTEX_VERSION = re.compile(r"(?:-v\d)?@(?=\d{8}$)|@(?:default|latest)$")


class ParsedName(NamedTuple):
    prefix: str  # What names the seller, such as "azure/", if the name has one.
    seller: str | None  # An id in the price list. None if the name does not say, so that the maker sells it.
    sold_as: str  # The name in the seller's price list.
    model: str  # The maker's name for it. Of a fine-tuned model, its base.


def is_fine_tuned(name: str) -> bool:
    return name.startswith("ft:") or ".ft-" in name


def shipped_folder() -> Path:
    return Path(import_module("tokenserve.vocabularies").__path__[0])


@cache
def hosted_table() -> dict[str, Any]:
    return tomllib.loads((shipped_folder() / "hosted.toml").read_text(encoding="utf-8"))


@cache
def _sellers() -> dict[str, str]:
    return {name: id for id, others in hosted_table()["sellers"].items() for name in (id, *others)}


def seller_named(name: str) -> str | None:
    return _sellers().get(name.lower())


def is_maker(name: str) -> bool:
    return name.lower() in hosted_table()["makers"]


def parse_name(name: str) -> ParsedName:
    """
    >>> parse_name("bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0")[1:]
    ('aws', 'us.anthropic.claude-sonnet-4-5-20250929-v1:0', 'claude-sonnet-4-5-20250929')
    >>> parse_name("OpenAI/ft:gpt-4o-mini-2024-07-18:acme::A1b2")[1:]
    (None, 'ft:gpt-4o-mini-2024-07-18:acme::a1b2', 'gpt-4o-mini-2024-07-18')
    """
    return _parse_name(name.lower()) if len(name) <= LONGEST_NAME else ParsedName("", None, name, name)


@lru_cache(maxsize=1024)
def _parse_name(name: str) -> ParsedName:
    prefix, seller, sold_as = _without_seller(GATEWAY_ROUTE.sub("", name))
    model = sold_as.rpartition("/")[2] if seller in CLOUDS else without_maker(sold_as)
    base, _, variant = model.rpartition(":")
    if "/" in sold_as and variant in hosted_table()["openrouter_variants"]:
        return ParsedName(prefix, "openrouter", sold_as, base)
    if seller is None:
        sold_as = model
    if (bedrock := BEDROCK_ID.fullmatch(model)) and bedrock["maker"] in hosted_table()["bedrock_makers"]:
        return ParsedName(prefix, seller or "aws", sold_as, bedrock["model"])
    if model.startswith("claude") and VERTEX_VERSION.search(model):
        return ParsedName(prefix, seller or "google", sold_as, VERTEX_VERSION.sub("-", model).rstrip("-"))
    if model.startswith("ft:"):
        return ParsedName(prefix, seller, sold_as, model.split(":")[1])
    if model.startswith("gpt-35") or ".ft-" in model:
        return ParsedName(prefix, seller or "azure", sold_as.replace("gpt-35", "gpt-3.5"), model.partition(".ft-")[0])
    return ParsedName(prefix, seller, sold_as, model)


def _without_seller(name: str) -> tuple[str, str | None, str]:
    first, slash, rest = name.partition("/")
    seller = seller_named(first) if slash and not is_maker(first) else None
    prefix, rest = (first + slash, rest) if seller else ("", name)
    if seller == "aws" and (route := BEDROCK_ROUTE.match(rest)):
        rest = rest[route.end() :]
    for path, paths_seller in ((BEDROCK_ARN, "bedrock"), (VERTEX_PATH, "vertex_ai")):
        if found := path.match(rest):
            return prefix or f"{paths_seller}/", seller_named(paths_seller), rest[found.end() :]
    return prefix, seller, rest.removeprefix("models/") if rest.startswith(GOOGLE_RESOURCES) else rest


def without_maker(name: str) -> str:
    first, slash, rest = name.partition("/")
    return rest if slash and is_maker(first) else name


def unpublished_maker(name: str) -> str | None:
    """Who makes a model, if it is in a family whose vocabulary is not published."""
    if name.lower().startswith(tuple(hosted_table()["hub_repositories"])):
        return None
    parsed, families = parse_name(name), hosted_table()["unpublished"].items()
    is_sold_by_google = parsed.seller == "google" or name.lower().startswith(GOOGLE_RESOURCES)
    if is_sold_by_google and parsed.model.startswith(hosted_table()["also_served_by_google"]):
        return "google"
    return next((maker for maker, patterns in families if re.match(patterns["family"], parsed.model)), None)


def in_googles_api(name: str) -> str:
    """What a name means in a request of Gemini's form.

    >>> in_googles_api("gemma-3-27b-it"), in_googles_api("gemini-2.5-pro")
    ('models/gemma-3-27b-it', 'gemini-2.5-pro')
    """
    is_open = name.lower().startswith(hosted_table()["also_served_by_google"]) and not unpublished_maker(name)
    return f"models/{name}" if is_open else name


def is_plausible(maker: str, model: str) -> bool:
    """Whether a name that has no price is more likely a new model's than a typing error."""
    return bool(re.match(hosted_table()["unpublished"][maker]["plausible"], model))

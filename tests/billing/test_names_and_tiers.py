"""A model's name in every seller's spelling, its limits, and the request's fields that set its price."""

import json
import typing
from datetime import date
from decimal import Decimal

import anthropic.types
import openai.types
import pytest
import tokenserve
from google.genai._gaos.types.interactions.model import Model as GeminiModel
from tokenserve.errors import NoPublicVocabulary, UnknownModel

from tests.billing.bills import DAY, ROW, listed_cost
from tests.references import data_path
from tests.servers import run

pytestmark = pytest.mark.xdist_group("billing")

# Each spelling, with its seller and its name in the price list.
SPELLINGS = [
    ("azure/gpt-4o", "azure", "gpt-4o"),
    ("gpt-35-turbo-0125", "azure", "gpt-3.5-turbo-0125"),
    ("openai/gpt-4o-mini", "openai", "gpt-4o-mini"),
    ("ft:gpt-4o-mini-2024-07-18:acme::A1b2", "openai", "ft:gpt-4o-mini-2024-07-18:acme::a1b2"),
    ("anthropic/claude-sonnet-4-5", "anthropic", "claude-sonnet-4-5"),
    ("bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0", "aws", "us.anthropic.claude-sonnet-4-5-20250929-v1:0"),
    ("global.anthropic.claude-sonnet-4-5-20250929-v1:0", "aws", "global.anthropic.claude-sonnet-4-5-20250929-v1:0"),
    ("vertex_ai/claude-sonnet-4-5@20250929", "google", "claude-sonnet-4-5@20250929"),
    ("publishers/google/models/gemini-2.5-pro", "google", "gemini-2.5-pro"),
    ("models/gemini-2.5-flash", "google", "gemini-2.5-flash"),
    ("gemini/gemini-2.5-flash", "google", "gemini-2.5-flash"),
    ("openrouter/anthropic/claude-sonnet-4.5", "openrouter", "anthropic/claude-sonnet-4.5"),
]
CONFIG = """
[[vocabulary]]
source = "o200k_base"
[[vocabulary]]
name = "smart"
source = "claude-sonnet-4-5"
[[vocabulary]]
name = "cheap"
source = "gpt-4o-mini"
[[vocabulary]]
source = "gpt2"
aliases = ["claude-haiku-*"]
"""


@pytest.fixture(autouse=True)
def openais_vocabularies():
    data_path("vocabularies", "tiktoken-cache")


def estimate(model, options=None, **fields):
    request = {"model": model, "messages": [{"role": "user", "content": "What is the capital of France?"}], **fields}
    return tokenserve.estimate(request, **{"at": DAY} | (options or {}))


@pytest.mark.parametrize(("name", "seller", "listed_as"), SPELLINGS)
def test_a_spelling_has_its_sellers_price_at_every_interface(hosted, bill, name, seller, listed_as):
    result = estimate(name)
    assert result.cost.total == listed_cost(listed_as, seller, input_tokens=result.input_tokens)
    assert bill(ROW | {"model": name}).total.cost == listed_cost(
        listed_as, seller, input_tokens=100_000, output_tokens=10_000
    )
    assert hosted.client.post("/v1/count", json={"model": name, "text": "hello"}).status_code == 200


def names_in(annotation):
    if isinstance(annotation, str):
        return [annotation]
    return [name for part in typing.get_args(annotation) for name in names_in(part)]


@pytest.mark.parametrize(
    "models",
    [openai.types.ResponsesModel, openai.types.EmbeddingModel, anthropic.types.Model, GeminiModel],
    ids=["openai", "embeddings", "anthropic", "google"],
)
def test_every_text_model_that_an_sdk_lists_is_counted(models):
    names = [name for name in names_in(models) if not name.startswith("lyria")]  # These make music.
    assert len(names) > 2
    assert all(tokenserve.estimate("hello", model=name).input_tokens for name in names)


@pytest.mark.parametrize("name", ["gpt-7", "claude-opus-9", "gemini-9-pro"])
def test_a_new_name_in_a_known_family_is_an_estimate_without_a_cost(name):
    result = estimate(name)
    assert (result.accuracy, result.cost.total) == ("estimate", None)
    with pytest.raises(NoPublicVocabulary):
        tokenserve.load(name)


@pytest.mark.parametrize(("name", "suggested"), [("claude-sonet-4-5", "claude-sonnet-4-5"), ("gpt4o", "gpt-4o")])
def test_a_typing_error_gets_a_suggestion(name, suggested):
    with pytest.raises(UnknownModel, match=f"nearest names are {suggested}"):
        estimate(name)


def test_a_name_that_is_like_none_gets_no_suggestion():
    with pytest.raises(UnknownModel) as raised:
        estimate("banana")
    assert "nearest" not in str(raised.value)


def test_an_alias_keeps_its_models_rules_and_price(tmp_path, bill):
    (config := tmp_path / "config.toml").write_text(CONFIG)
    for alias, model in (("smart", "claude-sonnet-4-5"), ("cheap", "gpt-4o-mini")):
        ours, theirs = estimate(alias, {"config": config}), estimate(model)
        assert (ours.input_tokens, ours.cost, ours.context) == (theirs.input_tokens, theirs.cost, theirs.context)
    assert bill(ROW | {"model": "smart"}, config=config).total.cost == Decimal("0.45")
    counted = run("count", "--model", "smart", "--config", config, "--json", input=b"hello")
    assert json.loads(counted.stdout)["accuracy"] == "estimate"
    # A pattern that gives a name ids must give it the same count.
    assert tokenserve.estimate("hello", model="claude-haiku-4-5", config=config).vocabulary == "gpt2"


@pytest.mark.parametrize(
    ("model", "fields", "times"),
    [
        ("claude-opus-4-8", {"speed": "fast"}, "2"),
        ("claude-opus-4-8", {"inference_geo": "us"}, "1.1"),
        ("gemini-4-neon", {"serviceTier": "flex"}, "0.5"),
    ],
)
def test_a_field_of_the_request_sets_its_price(model, fields, times):
    december = {"at": date(2026, 12, 28)}
    assert estimate(model, december, **fields).cost.total == estimate(model, december).cost.total * Decimal(times)


def test_a_cache_that_is_kept_for_an_hour_costs_double():
    result = estimate("claude-sonnet-4-5", {"cache_write_tokens": 10}, cache_control={"type": "ephemeral", "ttl": "1h"})
    assert result.cost.cache_write == 10 * Decimal(6) / 10**6


def test_each_reply_that_is_asked_for_is_priced():
    assert estimate("gpt-4o", {"output_tokens": 100}, n=3).cost.output == 300 * Decimal(10) / 10**6


def test_input_and_total_have_limits_of_their_own():
    assert estimate("gpt-5.2").context.limit == 272_000
    assert estimate("gpt-5.6-sol").context.limit == 922_000
    assert estimate("gemini-2.5-pro").context.limit == 1_048_576
    assert estimate("gpt-5.2", {"output_tokens": 300_000}).context.fits
    assert not estimate("gpt-5.2", {"output_tokens": 400_000}).context.fits

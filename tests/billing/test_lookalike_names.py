"""A name is priced only as the model that it is."""

from decimal import Decimal

import pytest
import tokenserve
from tokenserve.billing.pricing.list_prices import entry_of, sellers

from tests.billing.bills import DAY, ROW, listed_cost
from tests.references import data_path

pytestmark = pytest.mark.xdist_group("billing")

HOSTED_LOOKALIKES = ["claude-sonnet-4-5-distill", "claude-opus-4-10", "gemini-2.5-pro-foo", "gemini-3.5-flash-8b"]
LOOKALIKES = [
    *HOSTED_LOOKALIKES,
    "deepseek-r1:8b",
    "deepseek-r1:latest",
    "deepseek-r1-distill-llama-70b",
    "deepseek-r1-0528-qwen3-8b",
    "gpt-4o-my-finetune",
    "gpt-5-oss",
    "gpt-5-nano-mine",
    "gemini-2.5-flash-foo",
    "gemini-1.5-flash-8b",
    "gemini-3.8-flash-cyber",
    "someone/gemini-1.5-pro",
    "azure/my-o4-mini",
    "azure/o4-mini-high-cost",
    "bedrock/us.amazon.nova-pro-distilled-v1:0",
    "kimi-k2.5:cloud",
    "magistral-small-abliterated",
]
RELEASES = [
    ("anthropic", "claude-3-5-haiku-20241022"),
    ("anthropic", "claude-3-opus-latest"),
    ("anthropic", "claude-sonnet-4-20250514"),
    ("anthropic", "claude-sonnet-4-5[1m]"),
    ("aws", "eu.amazon.nova-lite-v1:0"),
    ("aws", "anthropic.claude-3-haiku-20240307-v1:0:200k"),
    ("deepseek", "deepseek-r1-0528"),
    ("google", "claude-3-5-sonnet-v2@20241022"),
    ("google", "gemini-2.0-flash-001"),
    ("google", "gemini-2.5-pro-preview-05-06"),
    ("google", "gemini-2.5-flash-lite-preview-09-2025"),
    ("google", "gemini-3.1-pro-preview-customtools"),
    ("google", "meta/llama-4-scout-17b-16e-instruct-maas"),
    ("mistral", "magistral-medium-2509"),
    ("openai", "gpt-5-nano-2025-08-07"),
    ("openai", "ft:gpt-3.5-turbo-0125:acme::a1b2"),
    ("openai", "omni-moderation-latest"),
    ("openrouter", "openai/gpt-5.2-20251211"),
]


def test_a_lookalike_has_no_price_in_a_bill(bill):
    result = bill(*[ROW | {"model": name} for name in LOOKALIKES])
    assert [row.group["model"] for row in result.rows if not row.unpriced] == []


@pytest.mark.parametrize("name", HOSTED_LOOKALIKES)
def test_a_lookalike_has_no_price_in_an_estimate(name):
    data_path("vocabularies", "tiktoken-cache")
    assert tokenserve.estimate("hello", model=name, at=DAY).cost.total is None


def test_a_price_in_the_config_is_not_a_lookalikes(bill, tmp_path):
    (config := tmp_path / "config.toml").write_text('[prices."claude-sonnet-4-5"]\ninput = "1"\noutput = "1"\n')
    rows = [ROW | {"model": f"claude-sonnet-4-5-{ending}"} for ending in ("20250929", "distill")]
    total = bill(*rows, config=config).total
    assert (total.cost, total.unpriced) == (Decimal("0.11"), 1)


def test_a_release_of_a_model_and_each_listed_name_keep_their_entry():
    everyone = list(sellers().values())
    listed = [(seller.id, model.id.lower()) for seller in everyone for model in seller.models[::5]]
    for seller, name in RELEASES + listed:
        assert entry_of(seller, name) is sellers()[seller].find_model(name, all_providers=everyone), name
    assert all(entry_of(*each) for each in RELEASES)


def test_a_makers_name_on_openrouter_has_openrouters_price(bill):
    name = "deepseek/deepseek-v4-flash"
    cost = bill(ROW | {"model": name, "provider": "openrouter"}).total.cost
    assert cost == listed_cost(name, "openrouter", input_tokens=100_000, output_tokens=10_000)

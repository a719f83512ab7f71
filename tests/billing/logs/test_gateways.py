"""LiteLLM, LangChain, LangSmith and Vercel's AI SDK. The scripts in producers/ had them write the samples."""

import json
from decimal import Decimal
from pathlib import Path

import pytest

from tests.billing.bills import ROW, bill_of, listed_cost, notes

SAMPLES = Path(__file__).parent / "samples"
# 20,000 tokens at $2.50 a million, 80,000 cached at $1.25, and 10,000 at $10. Priority costs 1.7 times as much.
GPT, PRIORITY = Decimal("0.25"), Decimal("0.425")
# 1,000 tokens at $3 a million, 80,000 read at $0.30, 20,000 written at $3.75, and 500 at $15.
CLAUDE = Decimal("0.1095")
FAILED = "left out, since the request failed, and so was not billed"
LEFT_OUT = {FAILED, "left out, since the gateway answered it from its own cache"}
WRITTEN = {
    "litellm.jsonl": (3, GPT + PRIORITY + CLAUDE, LEFT_OUT),
    "litellm-spend.jsonl": (3, GPT + PRIORITY + CLAUDE, LEFT_OUT),
    "litellm-spend.csv": (3, GPT + PRIORITY + CLAUDE, LEFT_OUT),
    "litellm-daily.json": (9, 9 * CLAUDE, set()),
    "langchain-messages.jsonl": (3, GPT + PRIORITY + CLAUDE, set()),
    "langchain-serialized.jsonl": (3, GPT + PRIORITY + CLAUDE, set()),
    "langchain-results.jsonl": (4, 2 * GPT + 2 * CLAUDE, set()),
    "langchain-callback.jsonl": (2, 2 * GPT + CLAUDE, set()),
    "langsmith.jsonl": (2, GPT + CLAUDE, set()),
    "vercel-5.jsonl": (2, 2 * CLAUDE, set()),
    "vercel-6.jsonl": (2, 2 * CLAUDE, set()),
    "vercel-7.jsonl": (2, 2 * CLAUDE, set()),
    "otel-genai.jsonl": (1, Decimal("0.35"), {FAILED}),  # It does not record the cached tokens.
    "otel-openllmetry.jsonl": (2, GPT + CLAUDE, {FAILED}),
    "otel-openinference.jsonl": (2, GPT + CLAUDE, {FAILED}),
    "otel-vercel-7.json": (4, 4 * CLAUDE, set()),
}


def sample(name):
    return [json.loads(line) for line in (SAMPLES / name).read_text().splitlines()]


@pytest.mark.parametrize("name", WRITTEN)
def test_what_the_producers_wrote(name):
    made = bill_of(SAMPLES / name)
    assert (made.total.requests, made.total.cost, set(notes(made))) == WRITTEN[name]
    assert not made.has_faults


@pytest.mark.parametrize("version", [5, 6])
def test_vercels_outer_span_is_no_call_even_in_a_trace_of_its_own(version):
    made = bill_of(SAMPLES / f"otel-vercel-{version}.json")
    assert (made.total.cost, made.has_faults) == (2 * CLAUDE, False)
    assert "none is in its trace" in str(notes(made))


@pytest.mark.parametrize(
    ("names", "cost"),
    [
        (["litellm.jsonl", "litellm-spend.csv"], GPT + PRIORITY + CLAUDE),
        (["langchain-messages.jsonl", "langchain-serialized.jsonl"], GPT + PRIORITY + CLAUDE),
        (["vercel-5.jsonl", "otel-vercel-5.json"], 2 * CLAUDE),
    ],
)
def test_two_logs_of_the_same_calls_are_billed_once(names, cost):
    assert bill_of([SAMPLES / name for name in names]).total.cost == cost


def test_litellms_own_cost_and_seller(bill):
    row = ROW | {"call_type": "acompletion", "spend": 1}
    assert "own cost" in str(notes(bill(row)))
    row |= {"model": "llama-3.3-70b-versatile", "custom_llm_provider": "groq"}
    assert bill(row).total.cost == listed_cost(row["model"], "groq", input_tokens=100_000, output_tokens=10_000)


def test_a_daily_row_of_litellms_has_the_cached_tokens_in_its_input(bill):
    header = "date,model,prompt_tokens,completion_tokens,cache_read_input_tokens,cache_creation_input_tokens"
    table = f"{header},spend,api_requests\n2026-11-10,claude-sonnet-4-5,909000,4500,720000,180000,0.9855,9\n"
    assert bill(table).total.cost == 9 * CLAUDE


def test_langchains_cache_is_free(bill):
    _, first, second, _ = sample("langchain-messages.jsonl")
    second["usage_metadata"]["total_cost"] = 0
    assert bill(first, second).total.cost == GPT


def test_langchains_sum_over_two_tiers_is_refused(bill):
    usage = {"input_tokens": 200, "output_tokens": 0, "total_tokens": 200, "input_token_details": {"priority": 100}}
    assert "several tiers" in str(notes(bill(ROW, {"gpt-4o": usage})))


def test_a_result_without_messages_has_its_own_sum(bill):
    output = {"token_usage": {"prompt_tokens": 100_000, "completion_tokens": 10_000}, "model_name": "gpt-4o"}
    assert bill({"generations": [[{"text": "Hi"}]], "llm_output": output}).total.cost == Decimal("0.35")


def test_langsmiths_chain_repeats_its_calls(bill):
    *calls, chain = sample("langsmith.jsonl")
    chain |= {"prompt_tokens": 201_000, "completion_tokens": 10_500}
    for made in (bill(chain, *calls), bill(chain | {"child_runs": calls})):
        assert (made.total.cost, notes(made)) == (GPT + CLAUDE, {})


def test_vercel_5_without_the_providers_usage_has_the_cached_tokens_added(bill):
    step = sample("vercel-5.jsonl")[0]["steps"][0]
    del step["providerMetadata"]["anthropic"]["usage"]
    assert bill(step).total.cost == CLAUDE


def test_the_searches_in_a_message_of_langchains_are_billed(bill):
    message = sample("langchain-messages.jsonl")[1] | {"content": [{"type": "web_search_call"}] * 3}
    message["response_metadata"]["model_name"] = "gpt-5"
    usage = {"input_tokens": 100_000, "cache_read_tokens": 80_000, "output_tokens": 10_000, "web_searches": 3}
    assert bill(message).total.cost == listed_cost("gpt-5", "openai", **usage)

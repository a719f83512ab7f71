"""Each writer's records, against genai-prices' own reading and pricing."""

from decimal import Decimal

import pytest
from genai_prices import extract_usage
from hypothesis import given
from hypothesis import strategies as st
from tokenserve.billing.logs.own.usage_names import read_usage
from tokenserve.billing.model_identity import identify
from tokenserve.billing.pricing.list_prices import listed, sellers
from tokenserve.billing.pricing.price_options import PriceOptions
from tokenserve.billing.pricing.prices import PriceList

from tests.billing.bills import NOON, ROW, groups, listed_cost, notes
from tests.references import data_path

COUNTS = st.integers(0, 150_000)
USAGE = {"prompt_tokens": 100_000, "completion_tokens": 10_000}
REQUEST = {"model": "gpt-4o", "messages": [{"role": "user", "content": "What is the capital of France?"}]}


def replies(fresh, cached, audio, output, reasoning):
    """For each provider and API: a model, the reply's field of usage, and the usage."""
    whole, all_output = fresh + cached + audio, output + reasoning
    chat = {"prompt_tokens": whole, "completion_tokens": all_output, "total_tokens": whole + all_output}
    chat |= {"prompt_tokens_details": {"cached_tokens": cached, "audio_tokens": 0}}
    responses = {"input_tokens": whole, "input_tokens_details": {"cached_tokens": cached}}
    responses |= {"output_tokens": all_output, "output_tokens_details": {"reasoning_tokens": reasoning}}
    messages = {"input_tokens": fresh, "output_tokens": output, "cache_read_input_tokens": cached}
    messages |= {
        "cache_creation_input_tokens": audio + reasoning,
        "server_tool_use": {"web_search_requests": fresh % 5},
    }
    messages |= {"cache_creation": {"ephemeral_5m_input_tokens": audio, "ephemeral_1h_input_tokens": reasoning}}
    gemini = {"promptTokenCount": whole, "candidatesTokenCount": output, "thoughtsTokenCount": reasoning}
    gemini |= {"toolUsePromptTokenCount": cached, "promptTokensDetails": [{"modality": "AUDIO", "tokenCount": audio}]}
    return {
        ("openai", "chat"): ("gpt-5.4", "usage", chat),
        ("openai", "responses"): ("gpt-5.4", "usage", responses),
        ("anthropic", "default"): ("claude-sonnet-4-5", "usage", messages),
        ("google", "default"): ("gemini-2.5-flash", "usageMetadata", gemini),
    }


@given(st.tuples(*[COUNTS] * 5))
def test_usage_is_read_and_priced_as_genai_prices_does_it(counts):
    for (seller, flavor), (model, field, usage) in replies(*counts).items():
        reply = {"model": model, "modelVersion": model, field: usage}
        expected = extract_usage(reply, provider_id=seller, api_flavor=flavor).calc_price(genai_request_timestamp=NOON)
        ours, unknown = read_usage(usage)
        cost, _ = PriceList({}).rate_card(identify(model), PriceOptions(), NOON).cost(ours, ours["input_tokens"])
        assert (cost, unknown) == (expected.total_price, ())


@pytest.mark.parametrize("seller", ["openai", "anthropic", "google", "aws", "azure", "deepseek", "x-ai"])
@pytest.mark.parametrize("size", [1000, 200_000, 200_001, 900_000])
def test_every_listed_model_has_genai_prices_cost(seller, size):
    usage = {"input_tokens": size, "cache_read_tokens": 300, "cache_write_tokens": 70, "output_tokens": 11}
    identities = [identify(model.id).sold_by(seller) for model in sellers()[seller].models]
    identities = [each for each in identities if listed(each) and each.seller == seller]
    assert len(identities) > len(sellers()[seller].models) / 2
    for identity in identities:
        cost, _ = PriceList({}).rate_card(identity, PriceOptions(), NOON).cost(usage, size)
        assert cost == listed_cost(identity.parsed.sold_as, seller, **usage), identity


def attributes(**values):
    kinds = {str: "stringValue", int: "intValue"}
    return [{"key": key, "value": {kinds[type(value)]: str(value)}} for key, value in values.items()]


def span(operation):
    usage = {"gen_ai.usage.input_tokens": 100_000, "gen_ai.usage.output_tokens": 10_000}
    about = {"gen_ai.operation.name": operation, "gen_ai.request.model": "gpt-4o"}
    return {"spanId": "01", "startTimeUnixNano": "1794736800000000000", "attributes": attributes(**about, **usage)}


LANGCHAINS = {"input_tokens": 100_000, "output_tokens": 10_000, "total_tokens": 110_000}
MESSAGE = {"type": "ai", "content": "Hi", "usage_metadata": LANGCHAINS, "response_metadata": {"model_name": "gpt-4o"}}
ONE_REQUEST = {
    "a reply": [{"object": "chat.completion", "model": "gpt-4o-2024-08-06", "usage": USAGE}],
    "a request and its reply": [{"request": REQUEST, "response": {"usage": USAGE}}],
    "LangChain's messages": [{"type": "human", "content": "Hello"}, MESSAGE],
    "LangChain's serialized message": [{"lc": 1, "type": "constructor", "kwargs": MESSAGE}],
    "LangChain's result": [{"generations": [[{}]], "llm_output": {"token_usage": USAGE, "model_name": "gpt-4o"}}],
    "an agent's span around its call": [
        {"resourceSpans": [{"scopeSpans": [{"spans": [span("invoke_agent"), span("chat")]}]}]}
    ],
    "a gateway's cache hit": [ROW, ROW | {"cache_hit": True}],
    "a batch's failure": [ROW, {"custom_id": "1", "result": {"type": "errored"}}],
    "a customer's tier": [ROW | {"tier": "gold"}],
    "a proxy's url and body": [{"url": "/v1/chat/completions", "body": REQUEST, "response": {"usage": USAGE}}],
}


@pytest.mark.parametrize("shape", ONE_REQUEST)
def test_each_of_these_is_one_request_at_the_standard_price(bill, shape):
    made = bill(*ONE_REQUEST[shape])
    assert (made.total.requests, made.total.cost, made.has_faults) == (1, Decimal("0.35"), False)
    assert made.total.estimated_share == 0


def test_the_tier_that_was_served_wins_over_the_one_asked_for(bill):
    asked = {"request": REQUEST | {"service_tier": "priority"}}
    assert bill(asked | {"response": {"usage": USAGE, "service_tier": "default"}}).total.cost == Decimal("0.35")
    # $4.25 and $17 a million.
    assert bill(asked | {"response": {"usage": USAGE}}).total.cost == Decimal("0.595")


def test_a_tier_without_a_price_is_not_given_the_standard_one(bill):
    made = bill(ROW | {"service_tier": "scale"})
    assert (made.total.cost, made.total.unpriced, made.total.input_tokens) == (None, 1, 100_000)


def test_a_row_that_sums_many_requests_is_not_one_long_request(bill):
    row = {"model": "gemini-2.5-pro", "input_tokens": 1_000_000, "output_tokens": 0}
    assert bill(row).total.cost == Decimal("2.5")
    assert bill(row | {"requests": 100}).total.cost == Decimal("1.25")


def test_the_seller_may_have_a_field_of_its_own(bill):
    row = ROW | {"model": "llama-3.3-70b-versatile", "custom_llm_provider": "groq"}
    assert bill(row).total.cost == listed_cost(row["model"], "groq", input_tokens=100_000, output_tokens=10_000)


def test_searches_in_a_reply_are_billed(bill):
    reply = {"model": "gpt-5", "usage": USAGE, "output": [{"type": "web_search_call"}] * 3}
    assert bill(reply).total.cost == listed_cost(
        "gpt-5", "openai", input_tokens=100_000, output_tokens=10_000, web_searches=3
    )


@pytest.mark.parametrize(
    ("part", "record"),
    [
        ("hologram_tokens", {"model": "gpt-4o", "usage": USAGE | {"hologram_tokens": 5}}),
        ("code_interpreter_call", {"model": "gpt-4o", "usage": USAGE, "output": [{"type": "code_interpreter_call"}]}),
        ("total_tokens", ROW | {"total_tokens": 120_000}),
    ],
)
def test_a_billed_part_without_a_price_is_reported(bill, part, record):
    made = bill(record)
    assert (made.total.cost, made.total.incomplete, made.has_faults) == (Decimal("0.35"), 1, True)
    assert part in str(notes(made))


def test_as_model_counts_the_request_again_where_the_log_has_it(bill):
    data_path("vocabularies", "tiktoken-cache")
    usage = {"input_tokens": 17, "output_tokens": 100}
    with_request = {"request": REQUEST | {"model": "claude-sonnet-4-5"}, "usage": usage}
    made = bill(with_request, {"model": "claude-opus-4-5", "usage": usage}, as_model="gpt-4o")
    assert {key: (total.input_tokens, total.estimated) for (key,), total in groups(made).items()} == {
        "claude-sonnet-4-5": (14, 0),
        "claude-opus-4-5": (17, 1),
    }
    assert made.total.cost == listed_cost("gpt-4o", "openai", input_tokens=14 + 17, output_tokens=200)
    assert "no whole request that can be counted again" in str(notes(made))


FLAT = {"model": "gpt-4o", "input_tokens": 100_000, "output_tokens": 10_000}
CLAUDE = {"model": "claude-sonnet-4-5", "output_tokens": 10_000}
GEMINI_CHUNK = {"responseId": "r", "modelVersion": "gemini-2.5-pro", "candidates": [{}]}
LANGCHAINS_REPLY = {"message": {"response_metadata": {"token_usage": USAGE, "model_name": "gpt-4o"}}}
# gpt-4o costs $2.50, $1.25 cached and $10 a million; Sonnet $3, $0.30 and $15; Gemini 2.5 Pro $1.25 and $10.
BY_HAND = {
    "a day's sum with no count of requests": ([CLAUDE | {"input_tokens": 5_000_000}], "15.15"),
    "a day's sum of LiteLLM's": ([CLAUDE | {"input_tokens": 500_000, "api_requests": 9}], "1.65"),
    "a trace id on a plain line": ([FLAT | {"trace_id": "t", "attributes": {"team": "a"}}], "0.35"),
    "a hit in the provider's cache": ([FLAT | {"cache_hit": True, "tokens_cached": 80_000}], "0.25"),
    "a flag named cached": ([FLAT | {"cached": True}], "0.35"),
    "a database's null": ([FLAT | {"cached_tokens": "NULL"}], "0.35"),
    "a database's true": ([FLAT | {"is_batch": "t"}], "0.175"),
    "zeros in another provider's columns": (
        [CLAUDE | {"prompt_tokens": 0, "input_tokens": 60_000, "cache_read_input_tokens": 50_000}],
        "0.345",
    ),
    "a total that shows the cached to be in the input": (
        [FLAT | {"cache_read_input_tokens": 80_000, "total_tokens": 110_000}],
        "0.25",
    ),
    "LangChain's result for two prompts": ([{"generations": [[LANGCHAINS_REPLY]] * 2, "llm_output": {}}], "0.7"),
    "LangChain's callback": ([{"gpt-4o": LANGCHAINS}], "0.35"),
    "a stream's chunks": (
        [
            GEMINI_CHUNK | {"usageMetadata": {"promptTokenCount": 100_000, "candidatesTokenCount": n}}
            for n in (1, 10_000)
        ],
        "0.225",
    ),
    "a request that was turned away": ([FLAT, {"request": REQUEST, "status": 429}], "0.35"),
    "an earlier report": ([FLAT, FLAT | {"estimated_share": 0, "first_price_date": "2026-11-15"}], "0.35"),
    "a gateway's route": ([FLAT | {"model": "litellm_proxy/azure/global/gpt-4o"}], "0.35"),
}


@pytest.mark.parametrize("shape", BY_HAND)
def test_these_records_cost_what_they_should(bill, shape):
    records, cost = BY_HAND[shape]
    made = bill(*records)
    assert (made.total.cost, made.has_faults) == (Decimal(cost), False)


def test_vertex_keeps_the_price_of_a_name_that_the_gemini_api_reroutes(bill):
    row = FLAT | {"model": "gemini-2.5-pro", "date": "2026-12-10"}
    made = bill(row | {"provider": "vertex_ai"}, row | {"provider": "gemini"}, at=None, by=("provider",))
    assert [total.cost for total in groups(made).values()] == [Decimal("0.1125"), Decimal("0.225")]


def test_a_region_that_the_list_lacks_is_not_given_the_usual_price(bill):
    assert bill(FLAT | {"model": "azure/eu/gpt-4o"}).total.cost is None


def test_rows_of_totals_are_told_from_rows_that_only_say_sum(bill):
    table = "date,task,input_tokens,output_tokens\n2026-11-10,sum,100000,10000\n,a Total,100000,10000\n,,100000,10000\n"
    assert bill(table, model="gpt-4o").total.requests == 1


def test_a_named_column_of_input_keeps_the_columns_beside_it(bill):
    assert bill({"model": "gpt-4o", "n": 100_000, "output_tokens": 10_000}, usage_field="n").total.cost == Decimal(
        "0.35"
    )


@pytest.mark.parametrize("part", [{"prompt": "summarise_v2"}, {"input": "More.", "previous_response_id": "r"}])
def test_as_model_keeps_the_recorded_count_of_a_request_that_is_not_whole(bill, part):
    data_path("vocabularies", "tiktoken-cache")
    assert bill(FLAT | part, as_model="gpt-4o").total.cost == Decimal("0.35")


def test_a_logs_own_fields_do_not_keep_a_request_from_being_counted_again(bill):
    data_path("vocabularies", "tiktoken-cache")
    assert bill(REQUEST | {"team": "a", "usage": USAGE}, as_model="gpt-4o").total.input_tokens == 14

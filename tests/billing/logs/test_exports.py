"""The providers' usage reports and exports. The costs are worked by hand from the list prices."""

import json
from decimal import Decimal
from pathlib import Path

import pytest
from openai.types.admin.organization import UsageCompletionsResponse
from openai.types.admin.organization.usage_completions_response import DataResultOrganizationUsageCompletionsResult

from tests.billing.bills import ROW, bill_of, groups, notes

pytestmark = pytest.mark.xdist_group("billing")

SAMPLES = Path(__file__).parent / "samples"
COSTS = {
    "openai-usage.csv": "6",  # 3 + 1 + 1, and a batch at half of 1 + 1
    "openai-usage.json": "5",
    "anthropic-usage.json": "6.25",  # 3 + 0.75 + 0.6 + 0.3 + 1.5 + 0.1
    "anthropic-usage.csv": "26.2",  # That, 3 + 0.45 at the long-context rate, and 1.1 * (10 + 5)
    "claude-code-analytics.json": "5.55",
    "openrouter-generation.jsonl": "0.22",  # 0.12 + 0.02 + 0.08
    "openrouter-generation.csv": "0.22",
    "openrouter-activity.json": "1.8",
}
GPT = {"model": "gpt-4o", "num_model_requests": 5, "input_tokens": 100_000, "output_tokens": 10_000}
CLAUDE = {"model": "claude-sonnet-4-5", "uncached_input_tokens": 400_000, "cache_read_input_tokens": 100_000}
GENERATION = json.loads((SAMPLES / "openrouter-generation.jsonl").read_text())["data"]


def openai_page(*results, kind="usage.completions"):
    results = [{"object": f"organization.{kind}.result"} | each for each in results]
    bucket = {"object": "bucket", "start_time": 1793577600, "end_time": 1793664000, "results": results}
    return {"object": "page", "data": [bucket], "has_more": False}


def anthropic_page(*results):
    return {"data": [{"starting_at": "2026-11-10", "results": list(results)}]}


def said(result):
    return "\n".join(notes(result))


@pytest.mark.parametrize("name", COSTS)
def test_a_sample_has_its_cost_however_often_it_is_given(name, tmp_path):
    result = bill_of(SAMPLES / name)
    assert (result.total.cost, notes(result)) == (Decimal(COSTS[name]), {})
    (copy := tmp_path / name).write_bytes((SAMPLES / name).read_bytes())
    assert bill_of([SAMPLES / name, copy]).total.cost == Decimal(COSTS[name])


@pytest.mark.parametrize(("name", "cost"), [("openai-usage", "6"), ("openrouter-generation", "0.22")])
def test_the_api_and_the_export_agree_on_what_is_the_same_usage(name, cost):
    assert bill_of(sorted(SAMPLES.glob(f"{name}.*"))).total.cost == Decimal(cost)


def test_every_field_of_openais_sdk_is_known_but_for_one_that_has_no_list_price(bill):
    counts = {name: 1 for name in DataResultOrganizationUsageCompletionsResult.model_fields if name.endswith("tokens")}
    counts |= {"input_cached_tokens": 9, "model": "gpt-realtime"}
    page = UsageCompletionsResponse.model_validate(openai_page(counts | GPT)).model_dump()
    [note] = notes(bill(page))
    assert "input_cache_write_12h_tokens" in note


AUDIO = {"model": "gpt-realtime", "num_model_requests": 5, "input_audio_tokens": 100_000, "output_tokens": 0}
CASES = {
    "audio, which is listed without what was cached": (
        openai_page(
            AUDIO
            | {"input_tokens": 300_000, "input_uncached_tokens": 200_000}
            | {"input_cached_tokens": 100_000, "input_cached_audio_tokens": 100_000}
        ),
        "3.64",
    ),
    "audio beside cached text": (
        openai_page(
            AUDIO | {"input_tokens": 300_000, "input_uncached_tokens": 200_000, "input_cached_tokens": 100_000}
        ),
        "3.64",
    ),
    "audio in an older report, whose input is only text": (openai_page(AUDIO | {"input_tokens": 100_000}), "3.6"),
    "cache writes": (
        openai_page(GPT | {"model": "gpt-5.6-sol", "output_tokens": 0, "input_cache_write_tokens": 100_000}),
        "0.5",
    ),
    "embeddings": (
        openai_page(
            {"model": "text-embedding-3-small", "num_model_requests": 9, "input_tokens": 1_000_000},
            kind="usage.embeddings",
        ),
        "0.02",
    ),
    "speech": (
        openai_page({"model": "tts-1", "num_model_requests": 9, "characters": 1000}, kind="usage.audio_speeches"),
        "0.015",
    ),
    "transcription": (
        openai_page(
            {"model": "whisper-1", "num_model_requests": 9, "seconds": 3600}, kind="usage.audio_transcriptions"
        ),
        "0.36",
    ),
    "searches": (
        openai_page({"model": "gpt-4o", "num_model_requests": 9, "num_requests": 20}, kind="usage.web_searches"),
        "0.2",
    ),
    "short requests": (anthropic_page(CLAUDE | {"context_window": "0-200k"}), "1.23"),
    "long requests": (anthropic_page(CLAUDE | {"context_window": "200k-1M"}), "2.46"),
    "a batch": (anthropic_page(CLAUDE | {"service_tier": "batch"}), "0.615"),
    "a user's row": ({"data": [CLAUDE | {"actor": {"user_id": "7"}, "starting_at": "2026-11-10"}]}, "1.23"),
    "a generation with the user's own key": (
        GENERATION | {"is_byok": True, "total_cost": 0, "upstream_inference_cost": 0.22},
        "0.22",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_kind_of_usage_has_its_price(bill, case):
    record, cost = CASES[case]
    result = bill(record)
    assert (round(result.total.cost, 9), notes(result)) == (Decimal(cost), {})


@pytest.mark.parametrize(
    ("record", "named"),
    [
        (openai_page({"amount": {"value": 1.5, "currency": "usd"}}, kind="costs"), "cost report"),
        (openai_page({"images": 2, "num_model_requests": 2, "model": "dall-e-3"}, kind="usage.images"), "images"),
        (openai_page({"usage_bytes": 9}, kind="usage.vector_stores"), "vector stores"),
        (openai_page({"num_sessions": 9}, kind="usage.code_interpreter_sessions"), "code interpreter"),
        (openai_page({"num_requests": 9}, kind="usage.file_searches"), "file searches"),
        (openai_page(GPT | {"model": None}), "grouped by model"),
        (openai_page(GPT | {"input_holograms": 3}), "input_holograms"),
        (anthropic_page({"amount": "12.5", "currency": "USD"}), "cost report"),
        (anthropic_page(CLAUDE | {"service_tier": "flex_discount"}), "flex_discount"),
        (anthropic_page(CLAUDE | {"rbac_group_id": "rbac_group_a"}), "each of their groups"),
        (anthropic_page(CLAUDE) | {"has_more": True}, "last page"),
        ({"usage_date_utc": "2026-11-02", "token_type": "output", "cost_usd": "2.79"}, "cost report"),
        (GENERATION | {"num_search_results": 5}, "num_search_results"),
        (GENERATION | {"cache_discount": -0.01}, "writes"),
        (GENERATION | {"api_type": "tts"}, "tts"),
        (GENERATION | {"total_cost": 0.3}, "own cost"),
    ],
)
def test_what_cannot_be_priced_is_named(bill, record, named):
    assert named in said(bill(ROW, record))


def test_a_bad_row_does_not_cost_a_page_its_others(bill):
    result = bill(openai_page(GPT | {"input_tokens": -1}, GPT | {"project_id": "proj_a"}), by=["project_id"])
    assert groups(result)["proj_a",].cost == Decimal("0.35")
    assert "input_tokens" in said(result)


def test_a_keys_unfinished_day_gives_way_to_the_whole_day(bill):
    whole = GPT | {"api_key_id": "key_a"}
    pages = openai_page(whole | {"input_tokens": 7, "num_model_requests": 1}), openai_page(whole)
    assert bill(*pages).total.cost == bill(*pages[::-1]).total.cost == Decimal("0.35")


def test_rows_that_may_be_two_organizations_are_both_billed(bill):
    result = bill(openai_page(GPT), openai_page(GPT | {"output_tokens": 0}))
    assert result.total.cost == Decimal("0.6")
    assert "same period" in said(result)


def test_a_users_table_with_the_word_data_is_no_page(bill):
    table = "Data,team,model,input_tokens,output_tokens\n7,data,gpt-4o,100000,10000\n"
    assert bill(table).total.cost == Decimal("0.35")

"""A log gives the same bill however it was saved, and what cannot be read is said."""

import gzip
import json
from datetime import date
from decimal import Decimal

import pytest
from tokenserve.errors import InvalidLog

from tests.billing.bills import ROW, bill_of, groups, json_lines, notes
from tests.references import data_path


def dollars(*tokens_and_rates):
    return sum(tokens * Decimal(rate) for tokens, rate in tokens_and_rates) / 10**6


GPT_4O = dollars((100_000, "2.5"), (10_000, "10"))
GPT_4O_CACHED = dollars((20_000, "2.5"), (80_000, "1.25"), (10_000, "10"))
SONNET = dollars((100_000, "3"), (10_000, "15"))
GEMINI_PRO = dollars((100_000, "1.25"), (10_000, "10"))
BY_HAND = {
    "anthropic-batch-results.jsonl": SONNET / 2,
    "array.json": dollars((2 * 8, "2.5")),
    "bedrock-usage.jsonl": SONNET,
    "bedrock.jsonl": SONNET * Decimal("1.1"),
    "cache-1h.jsonl": dollars((100_000, "6")),
    "embeddings-batch.jsonl": dollars((2, "0.02"), (2, "0.13")) / 2,
    "float-usage.jsonl": GPT_4O,
    "gemini-audio.jsonl": dollars((100_000, "1")),
    "gemini-november.jsonl": GEMINI_PRO,
    "gemini-snake.jsonl": GEMINI_PRO,
    "langchain-usage.jsonl": GPT_4O_CACHED,
    "litellm.jsonl": GPT_4O_CACHED + dollars((1000, "3"), (80_000, "0.3"), (20_000, "3.75"), (500, "15")),
    "openai-batch-output.jsonl": GPT_4O / 2,
    "otel.jsonl": GPT_4O_CACHED,
    "response-log.jsonl": GPT_4O,
    "usage-only.jsonl": GPT_4O,
    "websearch.jsonl": dollars((1000, "3"), (100, "15")) + 10 * Decimal("0.01"),
}


def test_every_sample_log_gives_its_total():
    bills = {path.name: bill_of(path) for path in data_path("billing", "logs").iterdir()}
    assert {name: bill.total.cost for name, bill in bills.items()} == BY_HAND
    assert not any(bill.has_faults for bill in bills.values())


TABLE = "model,prompt_tokens,completion_tokens\ngpt-4o,100000,10000\ngpt-4o,100000,10000\n"
SAVED = {
    "JSON Lines with CRLF and blank lines": json_lines(ROW, ROW).replace("\n", "\r\n\r\n"),
    "an array on one line": json.dumps([ROW, ROW]),
    "an indented array in UTF-16": json.dumps([ROW, ROW], indent=2).encode("utf-16"),
    "indented objects": json.dumps(ROW, indent=2) * 2,
    "gzip": gzip.compress(json_lines(ROW, ROW).encode()),
    "CSV": TABLE,
    "CSV with a mark and CR": TABLE.replace("\n", "\r").encode("utf-8-sig"),
    "tabs in UTF-16": TABLE.replace(",", "\t").encode("utf-16"),
    "semicolons, and thousands": "Model;Prompt Tokens;Completion Tokens\n" + "gpt-4o;100 000;10 000,0\n" * 2,
    "quoted thousands": "model,input_tokens,output_tokens\n" + 'gpt-4o,"100,000","10,000"\n' * 2,
    "a title and empty rows": "Usage in November,,\n,,\n" + TABLE + ",,\n",
    "a row of totals": TABLE + "Total,200000,20000\n",
    "flattened objects": "model,usage.prompt_tokens,usage.completion_tokens\n" + "gpt-4o,1e5,10000.0\n" * 2,
    "JSON in a cell": "model,usage\n" + 'gpt-4o,"{""prompt_tokens"":100000,\n""completion_tokens"":10000}"\n' * 2,
}


@pytest.mark.parametrize("way", SAVED)
def test_the_way_that_a_log_is_saved_does_not_change_its_bill(bill, way):
    made = bill(SAVED[way])
    assert (made.total.requests, made.total.cost, made.has_faults) == (2, 2 * GPT_4O, False)


@pytest.mark.parametrize(
    "time",
    [
        1794736800,
        1794736800_000,
        "2026-11-15",
        "2026-11-14T23:30:00-05:00",
        "Sat Nov 14 2026 23:30:00 GMT-0500 (Eastern Standard Time)",
        "15.11.2026 10:00",
        "11/15/2026",
        46341.5,
    ],
)
def test_a_line_is_in_its_own_day_in_utc(bill, time):
    assert list(groups(bill(ROW | {"timestamp": time}, by=("day", "month")))) == [("2026-11-15", "2026-11")]


def test_a_line_has_the_prices_of_its_own_day(bill):
    gemini = ROW | {"model": "gemini-2.5-pro"}
    made = bill(gemini | {"date": "2026-11-30"}, gemini | {"date": "2026-12-01"}, at=None)
    assert made.total.cost == GEMINI_PRO + dollars((100_000, "0.75"), (10_000, "3.75"))
    assert (made.total.first_price_date, made.total.last_price_date) == (date(2026, 11, 30), date(2026, 12, 1))


def test_a_date_that_can_be_read_two_ways_needs_its_format(bill):
    row = ROW | {"date": "03/11/2026"}
    refused = bill(row, by=("day",))
    assert (refused.total.refused, "day or the month first" in str(notes(refused))) == (1, True)
    assert list(groups(bill(row, by=("day",), date_format="%d/%m/%Y"))) == [("2026-11-03",)]


@pytest.mark.parametrize(
    ("others", "day"), [(["25/11/2026"], "2026-11-03"), (["11/25/26"], "2026-03-11"), (["25/11/26", "11/25/26"], "")]
)
def test_the_other_dates_of_a_file_settle_one_that_is_unclear(bill, others, day):
    made = bill(*(ROW | {"date": each} for each in ["3/11/2026 9:15 PM", *others]), by=("line", "day"))
    assert next(iter(groups(made))) == (1, day)


@pytest.mark.parametrize(("other", "tokens"), [("1.234", 80_000 + 1234), ("1234.000", 80 + 1234)])
def test_the_other_counts_of_a_file_settle_one_that_is_unclear(bill, other, tokens):
    assert bill(ROW | {"prompt_tokens": "80.000"}, ROW | {"prompt_tokens": other}).total.input_tokens == tokens


def test_only_the_days_asked_for_are_billed(bill):
    rows = [ROW | {"date": day} for day in ("2026-10-31", "2026-11-01", "2026-11-30T23:59:59Z", "2026-12-01")]
    assert bill(*rows, since=date(2026, 11, 1), until=date(2026, 11, 30)).total.requests == 2


@pytest.mark.parametrize("count", [-1, 1.5, "many", True, 1e30, "100.000"])
def test_a_count_that_is_no_clear_whole_number_is_refused(bill, count):
    made = bill(ROW, ROW | {"prompt_tokens": count})
    assert (made.total.cost, made.total.refused, made.has_faults) == (GPT_4O, 1, True)


def test_one_cause_is_reported_once_with_its_count(bill):
    made = bill(json_lines(ROW, *[ROW | {"model": "mystery"}] * 3) + "{oops\n" * 2)
    assert sorted(notes(made).values()) == [2, 3]
    assert (made.total.requests, made.total.unpriced, made.total.refused, made.total.cost) == (4, 3, 2, GPT_4O)
    assert groups(made)["mystery",].cost is None


@pytest.mark.parametrize("options", [{"by": ("teem",)}, {"usage_field": "teem"}, {"request_field": "teem"}])
def test_a_field_that_no_line_has_is_an_error(bill, options):
    with pytest.raises(InvalidLog, match=r"no line has the field 'teem'.*'team'"):
        bill(ROW | {"team": "ads"}, **options)


@pytest.mark.parametrize("log", ["", "\n\n", "[]", "model,prompt_tokens\n"])
def test_a_log_with_no_requests_is_an_error(bill, log):
    with pytest.raises(InvalidLog, match="no requests"):
        bill(log)


@pytest.mark.parametrize(
    "log", [json.dumps([ROW, ROW])[:-1], TABLE + '"gpt-4o,1,1\n', "Some notes.\n", TABLE + "a,1,0,1"]
)
def test_a_file_that_is_cut_short_or_is_no_log_is_a_fault(bill, log):
    made = bill(log)
    assert (made.has_faults, made.total.refused) == (True, 1)

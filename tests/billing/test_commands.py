import json
from decimal import Decimal

import pytest

from tests.references import data_path
from tests.servers import run

pytestmark = pytest.mark.xdist_group("billing")

REQUEST = {"model": "gpt-4o", "messages": [{"role": "user", "content": "What is the capital of France?"}]}


def estimate(lines, *options):
    data_path("vocabularies", "tiktoken-cache")
    done = run("estimate", "--json", "--at", "2026-11-01", *options, input="\n".join(lines).encode())
    return done, json.loads(done.stdout)["total"]


def test_a_request_over_several_lines():
    done, total = estimate([json.dumps(REQUEST, indent=2)])
    assert (done.returncode, total["input_tokens"], total["cost"]) == (0, 14, "0.000035")


def test_batch_files_have_the_batch_price():
    for_openai = {"custom_id": "1", "method": "POST", "url": "/v1/chat/completions", "body": REQUEST}
    assert estimate([json.dumps(for_openai)] * 2)[1]["cost"] == "0.000035"
    _, total = estimate([json.dumps({"custom_id": "1", "params": REQUEST | {"model": "claude-sonnet-4-5"}})])
    assert Decimal(total["cost"]) == total["input_tokens"] * Decimal("1.5") / 10**6


def test_recorded_usage_wins_and_a_bad_line_is_named():
    recorded = {"sent": REQUEST, "got": {"usage": {"prompt_tokens": 1000, "completion_tokens": 10}}}
    lines = [json.dumps(recorded), "{oops", json.dumps({"sent": REQUEST})]
    done, total = estimate(lines, "--request-field", "sent", "--usage-field", "got.usage")
    assert (done.returncode, total["input_tokens"], total["cost"]) == (1, 1014, "0.002635")
    assert ":2:" in done.stderr


def test_count_prices_plain_text(config):
    done = run("count", "-v", "gpt2", "--cost", "--json", "--config", config, input=b"hello world")
    assert '"0.000003"' in done.stdout


def test_compare():
    done = run("compare", "-v", "gpt2", "-v", "bert-base-uncased", "--json", input=b"hello tokenizer world")
    assert [result["count"] for result in json.loads(done.stdout)["results"]] == [4, 4]


def test_a_configured_vocabulary_is_known_by_its_name(tmp_path):
    (config := tmp_path / "config.toml").write_text('[[vocabulary]]\nname = "mine"\nsource = "gpt2"')
    assert run("count", "-v", "mine", "--config", config, input=b"hello world").stdout == "2\n"

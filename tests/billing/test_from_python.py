import json
import os
import pickle
import sys
from datetime import date, datetime
from decimal import Decimal

import pytest
import tokenserve
from tokenserve.errors import InvalidField, InvalidSettings, ModelUnavailable, NoPublicVocabulary, UnknownModel

from tests.references import data_path, loaded
from tests.servers import COMMAND, run
from tests.thinker import TEMPLATE

QUESTION = [{"role": "user", "content": "What is the capital of France?"}]  # OpenAI bills 14 tokens for it.
DAY = date(2026, 11, 1)


@pytest.fixture
def with_openai():
    data_path("vocabularies", "tiktoken-cache")


@pytest.mark.parametrize("at", [DAY, "2026-11-01", datetime(2026, 11, 1, 9, 30)])
def test_a_providers_request(with_openai, at):
    result = tokenserve.estimate({"model": "gpt-4o", "messages": QUESTION}, output_tokens=500, at=at)
    assert (result.input_tokens, result.accuracy, result.context.remaining) == (14, "exact", 127_486)
    # gpt-4o: $2.50 for a million tokens of input, and $10 for output.
    assert (result.cost.total, result.cost.price_date) == (Decimal("0.005035"), DAY)


def test_plain_text_for_a_model_without_ids(with_openai):
    result = tokenserve.estimate("hello world", model="claude-sonnet-4-5", at=DAY)
    assert (result.input_tokens, result.accuracy, result.cost.total) == (2, "estimate", Decimal("0.000006"))


def test_a_hosted_chats_count_says_when_it_is_an_estimate(with_openai, recwarn):
    model = loaded("gpt-4o")
    assert (model.name, model.max_model_len, model.count_chat(QUESTION), len(recwarn)) == ("gpt-4o", 128_000, 14, 0)
    picture = {"type": "image_url", "image_url": {"url": "https://example.com/cat.png"}}
    with pytest.warns(tokenserve.EstimateWarning, match="leaves out messages"):
        model.count_chat([{"role": "user", "content": [picture]}])


def test_a_config_gives_names_templates_limits_and_prices(tmp_path):
    (tmp_path / "mine.jinja").write_text(TEMPLATE)
    table = '[[vocabulary]]\nname = "mine"\nsource = "gpt2"\naliases = ["my-lora"]\nmax_model_len = 99\n'
    table += 'chat_template = "mine.jinja"\n[prices.my-lora]\ninput = "{}"\n'
    (config := tmp_path / "config.toml").write_text(table.format(2))
    model = tokenserve.load("my-lora", config=config)
    assert (model.name, model.max_model_len, model.render_chat(QUESTION)[:16]) == ("my-lora", 99, "<|im_start|>user")
    assert tokenserve.estimate("hello world", model="my-lora", config=config).cost.total == Decimal("0.000004")

    config.with_suffix(".new").write_text(table.format(3))
    os.replace(config.with_suffix(".new"), config)  # noqa: PTH105
    assert tokenserve.estimate("hello world", model=model, config=config).cost.total == Decimal("0.000006")
    request = json.dumps({"model": "my-lora", "messages": QUESTION}).encode()
    from_command = json.loads(run("estimate", "--json", "--config", config, input=request).stdout)["total"]
    assert from_command["input_tokens"] == model.count_chat(QUESTION)


@pytest.mark.parametrize(
    ("call", "kind", "advice"),
    [
        (lambda: tokenserve.load("claude-sonnet-4-5"), NoPublicVocabulary, "tokenserve.estimate"),
        (lambda: tokenserve.estimate("a", model="my-model"), UnknownModel, "tokenserve.load"),
        (lambda: tokenserve.estimate("a"), InvalidField, "model option"),
        (lambda: tokenserve.estimate("a", model="qwen3", offline=True), ModelUnavailable, "tokenserve fetch"),
    ],
)
def test_advice_suits_a_python_caller(call, kind, advice):
    with pytest.raises(kind) as refusal:
        call()
    assert advice in refusal.value.remedy
    assert str(refusal.value) == f"{refusal.value.cause}; {refusal.value.remedy}"
    assert not any(word in str(refusal.value) for word in ("server", "GET ", "--", "restart"))


def test_the_command_line_words_its_own_advice():
    assert "`tokenserve count`" in run("encode", "-v", "claude-sonnet-4-5").stderr


def test_a_servers_settings_do_not_reach_the_library(tmp_path):
    (config := tmp_path / "config.toml").write_text('vocabulary = "mine=gpt2"\nworkers = "auto"\ntls_key = "key.pem"\n')
    variables = {"TOKENSERVE_WORKERS": "auto", "TOKENSERVE_VOCABULARY": "gpt2=t5-small", "TOKENSERVE_PRICES": "{"}
    program = f"""
import tokenserve
print(tokenserve.estimate("a tokenizer", model="gpt2").input_tokens)
print(tokenserve.load("mine", config={str(config)!r}).count("a tokenizer"))
"""
    # GPT-2 has "a", " token" and "izer", where T5 has four tokens.
    assert run("-c", program, env=variables, command=[sys.executable]).stdout.split() == ["3", "3"]
    assert run("count", "-v", "gpt2", input=b"a tokenizer", env=variables, command=COMMAND).stdout.split()[0] == "3"


@pytest.mark.parametrize("line", ['vocabularies = "mine=gpt2"', '[price.gpt2]\ninput = "1"', "ofline = true"])
def test_a_misspelt_key_that_the_library_needs_is_refused(tmp_path, line):
    (config := tmp_path / "config.toml").write_text(line)
    with pytest.raises(InvalidSettings, match="did you mean"):
        tokenserve.estimate("a", model="gpt2", config=config)


def test_a_model_keeps_the_prices_and_limits_of_the_config_that_it_was_loaded_with(tmp_path):
    (config := tmp_path / "config.toml").write_text('[prices.smollm2]\ninput = "2"\nmax_model_len = 40\n')
    model, chat = tokenserve.load("smollm2", config=config), [*QUESTION, {"role": "assistant"}, *QUESTION]
    config.unlink()
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert tokenserve.estimate("hello world", model=each).cost.total == Decimal("0.000004")
        assert each.truncate_chat(chat).dropped == [0, 1]
    assert tokenserve.estimate("hello world", model=loaded("smollm2")).cost.total is None

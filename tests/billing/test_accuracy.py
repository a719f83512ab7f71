"""What a count claims about itself, and how records earn that claim."""

import json

import pytest
from tokenserve.billing.counting.accuracy import accuracy_of
from tokenserve.billing.counting.approximations import CTOK_CHARS, claude_by_ctok
from tokenserve.billing.counting.conversation import Conversation

from load.score_billing import Scored, by_row, evidence, score
from tests.billing.counted import counted, png
from tests.billing.test_estimate import chat, with_image
from tests.references import data_path

pytestmark = pytest.mark.xdist_group("billing rules")

PLAIN = "openai-chat | own vocabulary | plain"
SOUND, UNSOUND = "simonw/llm", "pydantic/pydantic-ai"


def label(body):
    result = counted(body)
    return result.accuracy, result.typical_error


def records(times, model, family="a", source=SOUND, error=0.0, kind="plain"):
    return [Scored("openai-chat", "o200k_base", kind, model, family, source, error)] * times


@pytest.mark.parametrize("model", ["gpt-4.1-mini", "gpt-4.5-preview", "gpt-5.6-sol", "o1-mini"])
def test_one_unsound_record_does_not_make_a_model_exact(model):
    assert counted(chat(model=model)).accuracy == "estimate"


@pytest.mark.parametrize(
    "body",
    [
        chat(model="o1-mini"),
        with_image(f"data:image/png;base64,{png(4032, 3024)}") | {"model": "gpt-5.6"},
        with_image(f"data:image/png;base64,{png(60, 30)}") | {"model": "gpt-5.6"},
        with_image(f"data:image/png;base64,{png(1024, 1024)}"),
        {"model": "gpt-4o", "messages": [{"role": "assistant", "refusal": "I cannot."}]},
        chat(a_new_field="text"),
        chat(system="Be brief."),
    ],
    ids=["family", "photo", "image rule", "image size", "refusal", "unknown field", "another provider's API"],
)
def test_a_rule_without_records_has_no_typical_error(body):
    assert label(body) == ("estimate", None)


def test_an_image_like_the_recorded_ones_has_a_typical_error():
    accuracy, error = label(with_image(f"data:image/png;base64,{png(100, 100)}"))
    assert accuracy == "estimate"
    assert 0 < error < 0.1


@pytest.mark.parametrize(
    ("api", "provider", "counter", "known", "newer"),
    [
        ("openai-responses", "openai", "o200k_base", "gpt-5.4", "gpt-7"),
        ("anthropic", "anthropic", "ctok", "claude-sonnet-5", "claude-sonnet-6"),
        ("gemini", "google", "gemma-3", "gemini-3-flash", "gemini-4-flash"),
    ],
)
def test_a_newer_name_does_not_inherit_the_label(api, provider, counter, known, newer):
    assert accuracy_of(Conversation(api), provider, known, counter)[1] is not None
    assert accuracy_of(Conversation(api), provider, newer, counter) == ("estimate", None)


def test_exact_takes_twenty_sound_records_in_the_family_and_one_of_the_model():
    scored = records(19, "big") + records(1, "small") + records(5, "doubtful", source=UNSOUND)
    scored += records(19, "other", family="b") + records(5, "other", family="b", source=UNSOUND)
    exact_for = {family: found["exact_for"] for family, found in evidence(scored)[PLAIN].items()}
    assert exact_for == {"a": ["big", "small"], "b": []}


def test_one_sound_miss_takes_exact_from_the_whole_family():
    scored = records(49, "big") + records(1, "small", error=0.1)
    assert evidence(scored)[PLAIN] == {"a": {"exact_for": [], "typical_error": 0.002}}


def test_requests_with_tools_are_never_exact():
    (row,) = evidence(records(50, "big", kind="tools")).values()
    assert row["a"]["exact_for"] == []


def test_a_family_with_few_records_claims_no_less_error_than_the_rest():
    scored = records(1, "lucky") + records(24, "other", family="b", error=0.05)
    assert evidence(scored)[PLAIN]["a"]["typical_error"] == 0.048


def test_a_refused_record_counts_against_the_score():
    data_path("vocabularies", "tiktoken-cache")
    requests = [chat(), chat(model="no such model")]
    lines = [json.dumps({"api": "openai-chat", "request": request, "prompt_tokens": 14}) for request in requests]
    assert [each.error for each in by_row(score(lines, []))["openai-chat | own vocabulary | all"]] == [0, 1]


def test_texts_that_follow_a_long_one_are_sampled_without_bias():
    if (approximation := claude_by_ctok("claude-sonnet-4-5")) is None:
        pytest.skip("ctok needs Python 3.12")
    text, count = "The quick brown fox jumps over the lazy dog, and then it rests. " * 100, approximation.counter(None)
    whole = count(text)
    count(text * (CTOK_CHARS // len(text)))
    assert count(text) == pytest.approx(whole, rel=0.05)

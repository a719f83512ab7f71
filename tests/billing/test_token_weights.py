"""Claude's and Gemini's counts when neither ctok nor Gemma 3 is at hand."""

import statistics
import tomllib
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
from tokenserve.base.budget import Budget
from tokenserve.billing.counting.approximations import _scaled_from_o200k
from tokenserve.billing.counting.requests import count_request
from tokenserve.billing.lazy_resolver import LazyResolver
from tokenserve.errors import TextTooLong

from tests.references import data_path

pytestmark = pytest.mark.xdist_group("billing rules")

MODELS = CLAUDE, *_ = ("claude-sonnet-4-5", "claude-opus-4-7", "claude-opus-4-8", "gemini-2.5-flash")
REFERENCE = tomllib.loads(Path(__file__).with_name("reference_counts.toml").read_text(encoding="utf-8"))
ENGLISH = REFERENCE["English"]["text"]
resolver = cache(LazyResolver)


def fallback(name):
    data_path("vocabularies", "tiktoken-cache")
    model = resolver().any_model(name)
    scaled = _scaled_from_o200k(model.identity, resolver().any_model("o200k_base"))
    return replace(model, vocabulary=scaled.name, counter=scaled.counter)


def stated_error(text):
    return count_request(fallback(CLAUDE), {"messages": [{"role": "user", "content": text}]}, "anthropic").typical_error


@pytest.mark.parametrize(("column", "name"), list(enumerate(MODELS)))
def test_a_paragraph_is_close_in_every_language(column, name):
    count = fallback(name).counter(None)
    errors = {language: abs(count(each["text"]) / each["counts"][column] - 1) for language, each in REFERENCE.items()}
    # The weights were fitted to no Thai prose.
    assert errors.pop("Thai") < 0.25
    assert max(errors.values()) < 0.1, errors
    assert statistics.mean(errors.values()) < 0.05, errors


def test_a_script_that_was_never_measured_has_no_typical_error():
    assert stated_error(ENGLISH) > 0
    assert stated_error(REFERENCE["Thai"]["text"]) is None
    assert stated_error("ᚠᛖᚱᚱᛁ ᛚᛖᚨᚹᛖᛊ ᚨᛏ ᛊᛖᚹᛖᚾ") is None


def test_the_stated_error_is_larger_where_the_text_makes_it_so():
    # Bills for short English requests are about 5% off, and held-out Hindi phrases well over that.
    assert stated_error("नाव सात बजे निकलती है, जल्दी आना") > stated_error(ENGLISH)


def test_a_count_grows_with_its_text_and_is_the_sum_of_its_parts():
    count, words = fallback(CLAUDE).counter(None), ENGLISH.split()
    counts = [count(" ".join(words[:end])) for end in range(len(words))]
    assert counts == sorted(counts)
    assert counts[:2] == [0, 1]
    assert count(f" {ENGLISH}" * 400) == pytest.approx(400 * count(f" {ENGLISH}"), rel=0.02)


def test_texts_share_the_limit_on_bytes_but_have_none_on_tokens():
    count = fallback(CLAUDE).counter(Budget(max_tokens=1, max_bytes=300))
    assert count(ENGLISH) > 1
    with pytest.raises(TextTooLong):
        count(ENGLISH)

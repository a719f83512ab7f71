import math
from collections import Counter

import pytest
import sentencepiece
import tokenizers
import tokenserve
from tokenizers import models
from tokenserve import Sample

from tests.references import hub_file, loaded

DRAWS = 20_000


def built(tmp_path, model):
    tokenizers.Tokenizer(model).save(str(tmp_path / "tokenizer.json"))
    return tokenserve.load(tmp_path / "tokenizer.json")


def unigram(tmp_path, probabilities):
    scored = [(piece, math.log(probability)) for piece, probability in probabilities.items()]
    return built(tmp_path, models.Unigram([("<unk>", 0.0), *scored], 0, False))


def assert_drawn_as(tokenizer, text, weights, **sample):
    drawn = Counter(
        " ".join(tokenizer.pieces(tokenizer.tokenize(text, sample=Sample(seed=seed, **sample)).ids))
        for seed in range(DRAWS)
    )
    for split, weight in weights.items():
        share = weight / sum(weights.values())
        assert abs(drawn.pop(split, 0) - DRAWS * share) <= 4 * math.sqrt(DRAWS * share * (1 - share)) + 1, split
    assert drawn.total() <= 2


def test_the_worked_example(tmp_path):
    tokenizer = unigram(tmp_path, {"un": 0.02, "happy": 0.01, "unh": 0.0004, "appy": 0.0009})
    best, second = tokenizer.explain("unhappy", nbest=2)[0].splits
    assert (best.pieces, best.probability) == (["un", "happy"], pytest.approx(0.0002))
    assert (second.pieces, second.probability) == (["unh", "appy"], pytest.approx(3.6e-7))
    assert_drawn_as(tokenizer, "unhappy", {"un happy": 0.0002, "unh appy": 3.6e-7}, alpha=1)
    assert_drawn_as(tokenizer, "unhappy", {"un happy": 0.0002**0.2, "unh appy": 3.6e-7**0.2}, alpha=0.2, nbest=2)


@pytest.mark.parametrize(("alpha", "nbest"), [(1, None), (0.3, None), (0, None), (0.5, 3), (0.5, 64)])
def test_samples_follow_their_exact_probabilities(tmp_path, alpha, nbest):
    tokenizer = unigram(tmp_path, {"a": 0.3, "b": 0.2, "c": 0.1, "ab": 0.15, "bc": 0.04, "abc": 0.05})
    ranked = {"abc": 0.05, "ab c": 0.015, "a bc": 0.012, "a b c": 0.006}
    assert_drawn_as(tokenizer, "abc", {s: p**alpha for s, p in list(ranked.items())[:nbest]}, alpha=alpha, nbest=nbest)


def test_dropout_follows_its_exact_probabilities(tmp_path):
    tokenizer = built(
        tmp_path,
        models.BPE({"a": 0, "b": 1, "c": 2, "ab": 3, "bc": 4, "abc": 5}, [("a", "b"), ("b", "c"), ("ab", "c")]),
    )
    drop, keep = 0.3, 0.7
    weights = {"abc": keep * keep, "ab c": keep * drop, "a bc": drop * keep, "a b c": drop * drop}
    assert_drawn_as(tokenizer, "abc", weights, dropout=drop)
    assert_drawn_as(tokenizer, "abc", {"a b c": 1}, dropout=1)


def test_a_sample_of_a_long_word_loses_nothing():
    text = "ab" * 3000
    assert loaded("gpt2").decode(loaded("gpt2").tokenize(text, sample=Sample(dropout=0.4, seed=1)).ids) == text


@pytest.mark.parametrize("sample", [{"dropout": 0.1}, {}, 0.1])
def test_a_sample_of_another_type_is_refused_by_name(sample):
    with pytest.raises(TypeError, match=r"sample must be a tokenserve\.Sample"):
        loaded("gpt2").tokenize("a", sample=sample)
    with pytest.raises(TypeError, match=r"sample must be a tokenserve\.Sample"):
        loaded("gpt2").encode_batch(["a"], sample=sample)


def test_the_best_splits_are_sentencepieces():
    path = hub_file("t5-small", "spiece.model")
    expected = sentencepiece.SentencePieceProcessor(str(path)).nbest_encode("unhappiness grows", nbest_size=8)
    assert [split.ids for split in loaded(path).explain("unhappiness grows", nbest=8)[0].splits] == expected

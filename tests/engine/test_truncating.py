from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenserve.errors import InvalidField

from tests.references import corpus, hub_file, loaded
from tests.texts import PROSE, awkward_text


@pytest.fixture(scope="module", params=["gpt2", "roberta-base", "bert-base-uncased", "t5-small", "spiece.model"])
def tokenizer(request):
    return loaded(hub_file("t5-small", request.param) if "." in request.param else request.param)


@given(awkward_text(), st.integers(2, 30), st.sampled_from(["start", "end"]))
def test_a_truncation_is_a_true_slice_that_fits(tokenizer, text, limit, keep):
    result = tokenizer.truncate(text, limit, keep=keep)
    assert text.startswith(result.text) if keep == "start" else text.endswith(result.text)
    assert result.count == tokenizer.count(result.text, add_special_tokens=True) <= limit
    assert result.truncated == (result.text != text)


@pytest.mark.parametrize("limit", range(2, 80, 7))
def test_no_longer_cut_between_tokens_fits(limit):
    tokenizer, text = loaded("gpt2"), PROSE.replace("quay", "猫がいる")
    spans = tokenizer.tokenize(text, offsets="char").offsets
    cuts = [end for (_, end), (start, _) in pairwise(spans) if end <= start]
    assert len(tokenizer.truncate(text, limit).text) == max(c for c in cuts if tokenizer.count(text[:c]) <= limit)
    kept = tokenizer.truncate(text, limit, keep="end").text
    assert len(text) - len(kept) == min(c for c in cuts if tokenizer.count(text[c:]) <= limit)


@given(awkward_text(max_size=60), st.integers(4, 30), st.integers(0, 25))
def test_chunks_fit_and_lose_nothing(tokenizer, text, limit, overlap):
    overlap = min(overlap, limit - 3)
    try:
        chunks = list(tokenizer.chunks(text, limit, overlap=overlap))
    except InvalidField:
        assert any(tokenizer.count(char, add_special_tokens=True) > limit for char in text)
        return
    done = 0
    for chunk in chunks:
        assert chunk.text == text[chunk.start : chunk.end]
        assert chunk.count == tokenizer.count(chunk.text, add_special_tokens=True) <= limit
        assert chunk.start <= done < chunk.end
        assert overlap or chunk.start == done
        done = chunk.end
    assert done == len(text)


def test_chunks_prefer_paragraphs_then_sentences_then_words():
    tokenizer = loaded("gpt2")
    assert all(chunk.text.endswith("\n\n") for chunk in tokenizer.chunks(PROSE * 9, 200))
    assert all(chunk.text[-1] in ".? " for chunk in tokenizer.chunks(PROSE.replace("\n\n", " ") * 9, 100))
    assert all(chunk.text.endswith("unhappiness") for chunk in tokenizer.chunks(" unhappiness" * 99, 11))


def test_overlap_repeats_that_many_tokens():
    chunks = loaded("gpt2").chunks(" a b c d e f g h", 4, overlap=2)
    assert [chunk.text for chunk in chunks] == [" a b c d", " c d e f", " e f g h"]


@pytest.mark.parametrize("limit", [32, 128, 512])
@pytest.mark.parametrize("source", ["sample", "corpus"])
def test_chunks_of_prose_are_about_two_thirds_full_or_more(tokenizer, limit, source):
    counts = [
        chunk.count
        for chunk in tokenizer.chunks(PROSE * 99 if source == "sample" else corpus("english")[:200_000], limit)
    ]
    assert sum(counts) / len(counts) >= 0.65 * limit


@pytest.mark.parametrize("method", ["truncate", "chunks", "tokenize"])
def test_a_negative_limit_is_refused_as_such(method):
    with pytest.raises(InvalidField, match="max_tokens cannot be negative"):
        getattr(loaded("gpt2"), method)("a b", max_tokens=-1)

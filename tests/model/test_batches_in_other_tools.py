"""Batches beside transformers and datasets."""

from functools import cache

import datasets
import pytest
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenserve.catalog import published
from tokenserve.errors import InvalidField

from tests.references import loaded
from tests.texts import awkward_text


@cache
def reference_for(name):
    entry = published.entries()[name]
    return transformers.AutoTokenizer.from_pretrained(entry.repository, revision=entry.revision)


@pytest.mark.parametrize("name", ["bert-base-uncased", "roberta-base", "t5-small", "smollm2"])
@settings(max_examples=settings().max_examples // 4)
@given(
    rows=st.lists(st.tuples(*[awkward_text(max_size=8).filter(bool)] * 2), min_size=1, max_size=4),
    has_pairs=st.booleans(),
    limit=st.sampled_from([None, 8, 16]),
    is_fixed=st.booleans(),
    multiple_of=st.sampled_from([None, 8]),
    side=st.sampled_from([None, "left"]),
)
def test_padded_is_what_transformers_gives(name, rows, has_pairs, limit, is_fixed, multiple_of, side):
    texts, pairs = map(list, zip(*rows, strict=True))
    pairs, length = pairs if has_pairs else None, limit if is_fixed else None
    expected = reference_for(name)(
        texts,
        pairs,
        padding="max_length" if length else "longest",
        truncation=bool(limit),
        max_length=limit,
        pad_to_multiple_of=multiple_of,
        padding_side=side,
        return_token_type_ids=None if has_pairs else False,
    )
    batch = loaded(name).encode_batch(
        texts, pairs, add_special_tokens=True, parse_special_tokens=True, max_tokens=limit
    )
    found = batch.padded(length, multiple_of=multiple_of, side=side)
    assert {key: matrix.tolist() for key, matrix in found.items()} == dict(expected)


def test_padding_needs_a_pad_token_and_never_cuts_a_row():
    batch = loaded("gpt2").encode_batch(["hello world", None])
    assert batch.padded(pad_id=50256)["input_ids"].tolist() == [[31373, 995], [50256, 50256]]
    with pytest.raises(InvalidField, match="no pad token"):
        batch.padded()
    with pytest.raises(InvalidField, match="a row has 2 tokens"):
        batch.padded(1, pad_id=0)


MAPS = {
    "encode": lambda rows, model: rows.map(lambda row: {"ids": model.encode(row["text"])}),
    "a slice": lambda rows, model: rows.map(lambda row: {"ids": model.encode(row["text"])[:9]}),
    "tolist": lambda rows, model: rows.map(lambda b: {"ids": model.encode_batch(b["text"]).tolist()}, batched=True),
    "rows": lambda rows, model: rows.map(lambda b: {"ids": list(model.encode_batch(b["text"]))}, batched=True),
    "a column": lambda rows, model: rows.add_column("ids", model.encode_batch(rows["text"]).to_arrow()),
}


@pytest.mark.parametrize("way", MAPS)
def test_datasets_stores_the_ids(way):
    rows = datasets.Dataset.from_dict({"text": ["hello world", "hi"]})
    assert list(MAPS[way](rows, loaded("gpt2"))["ids"]) == [[31373, 995], [5303]]

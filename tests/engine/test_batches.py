"""Batches against single calls, which the other tests hold to the reference libraries."""

import copy
import json
import pickle
import random
from array import array

import numpy
import pandas
import polars
import pyarrow
import pytest
import tokenserve
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenserve.base.budget import Budget
from tokenserve.base.cores import cpu_quota
from tokenserve.errors import InvalidField, TooManyTokens, UnencodableText

from tests.references import loaded
from tests.texts import FRAGMENTS, PROSE, awkward_text

MODELS = ["gpt2", "bert-base-uncased", "t5-small", "roberta-base", "tiny-unigram"]
SPECIAL = ["<|endoftext|>", "[SEP]", "</s>", "<mask>"]
TEXTS = ["hello world", None, "", "Größe 中文 🦊", "a text that is too long to lie inside an Arrow view"]


def many_texts(count):
    """Enough for several groups, with rows too long to be buffered among them."""
    seeded, fragments = random.Random(count), [*FRAGMENTS, *SPECIAL, *PROSE.split(" "), *[" "] * 100]
    return ["".join(seeded.choices(fragments, k=seeded.choice([0, 1, 5, 20, 20, 20, 20, 400]))) for _ in range(count)]


def assert_same_as_single_calls(model, texts, pairs=None, threads=None, **options):
    batch = model.encode_batch(texts, pairs, threads=threads, **options)
    for index, (text, found) in enumerate(zip(texts, batch.encodings(), strict=True)):
        if text is None or (pairs and pairs[index] is None):
            assert found is None
        else:
            expected = model.tokenize(text, pairs and pairs[index], **options)
            assert (found, found.truncated) == (expected, expected.truncated)


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=settings().max_examples // 3)
@given(
    rows=st.lists(st.tuples(*[st.none() | awkward_text([*SPECIAL, "\ud800"], 8)] * 2), min_size=1, max_size=5),
    has_pairs=st.booleans(),
    options=st.fixed_dictionaries(
        {"add_special_tokens": st.booleans(), "parse_special_tokens": st.booleans()},
        optional={"max_tokens": st.integers(4, 12), "offsets": st.sampled_from([None, None, "char"])},
    ),
)
@pytest.mark.slow_under_sanitizers
def test_every_option_gives_what_a_single_call_gives(name, rows, has_pairs, options):
    texts, pairs = map(list, zip(*rows, strict=True))
    assert_same_as_single_calls(loaded(name), texts, pairs if has_pairs else None, **options)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("threads", [1, 3])
def test_threads_share_a_large_batch(name, threads):
    model, texts = loaded(name), many_texts(1500)
    options = {"add_special_tokens": True, "parse_special_tokens": True}
    assert_same_as_single_calls(model, texts, threads=threads, parse_special_tokens=True)
    assert_same_as_single_calls(model, texts, texts[::-1], threads, max_tokens=31, **options)
    assert model.count_batch(texts, threads=threads, **options) == [model.count(text, **options) for text in texts]


def test_each_row_of_a_sample_has_its_own_seed():
    model = loaded("t5-small")
    batch = model.encode_batch([PROSE] * 3, sample=tokenserve.Sample(alpha=0.1, seed=5))
    assert list(batch) == [model.tokenize(PROSE, sample=tokenserve.Sample(alpha=0.1, seed=n)).ids for n in (5, 6, 7)]


COLUMNS = {
    "tuple": lambda: tuple(TEXTS),
    "generator": lambda: iter(TEXTS),
    "NumPy objects": lambda: numpy.array(TEXTS, dtype=object),
    "pandas": lambda: pandas.Series(TEXTS, index=range(9, 4, -1)),
    "pandas objects": lambda: pandas.Series([numpy.nan if text is None else text for text in TEXTS], dtype=object),
    "pandas categories": lambda: pandas.Series(TEXTS, dtype="category"),
    "polars": lambda: polars.Series(TEXTS),
    "polars categories": lambda: polars.Series(TEXTS, dtype=polars.Categorical),
    **{kind: lambda kind=kind: pyarrow.array(["cut"] * 9 + TEXTS, kind)[9:] for kind in ("string", "large_string")},
    "string_view": lambda: pyarrow.array(["cut", *TEXTS], pyarrow.string_view())[1:],
    "chunks": lambda: pyarrow.chunked_array([TEXTS[:2], [], TEXTS[2:]], pyarrow.string()),
    "dictionary": lambda: pyarrow.array(TEXTS).dictionary_encode(),
    "a null in the dictionary": lambda: pyarrow.array(["cut", *TEXTS]).dictionary_encode("encode")[1:],
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_any_kind_of_column_goes_in_and_its_nulls_stay(kind):
    model = loaded("gpt2")
    expected = [None if text is None else model.encode(text).tolist() for text in TEXTS]
    batch = model.encode_batch(COLUMNS[kind]())
    batch.to_arrow().validate(full=True)
    assert batch.tolist() == batch.to_arrow().to_pylist() == expected
    assert model.encode_batch(COLUMNS[kind](), offsets="char").tolist() == expected
    assert model.count_batch(COLUMNS[kind]()) == [None if ids is None else len(ids) for ids in expected]


@pytest.mark.parametrize("form", [list, pyarrow.array, polars.Series, pandas.Series, tokenserve.Batch.tolist])
def test_a_batch_decodes_from_any_form(form):
    assert loaded("gpt2").decode_batch(form(loaded("gpt2").encode_batch(TEXTS))) == TEXTS


def test_polars_takes_a_batch_as_a_column_of_lists():
    column = polars.Series(loaded("gpt2").encode_batch(["hello world", None]))
    assert (column.dtype, column.to_list()) == (polars.List(polars.UInt32), [[31373, 995], None])


def test_an_empty_batch_is_empty_in_every_form():
    batch = loaded("bert-base-uncased").encode_batch([])
    assert (len(batch), batch.tolist(), len(batch.to_arrow()), batch.padded()["input_ids"].shape) == (0, [], 0, (0, 0))


@pytest.mark.parametrize("texts", ["one text", ["a", 1], pyarrow.array([1]), pandas.DataFrame({"text": ["a"]})])
def test_what_is_no_column_of_texts_is_refused(texts):
    with pytest.raises(TypeError, match="texts"):
        loaded("gpt2").encode_batch(texts)


def damaged(kind, slots, data):
    """Arrow checks a little when it makes an array, so the buffers are damaged afterwards."""
    buffers = [bytearray(len(slots) * 4), bytearray(data)]
    column = pyarrow.Array.from_buffers(kind, 2, [None, *map(pyarrow.py_buffer, buffers)])
    buffers[0][:] = array("i", slots).tobytes()
    return column


@pytest.mark.parametrize(
    ("kind", "slots", "data", "fault"),
    [
        (pyarrow.string(), [0, 1, 900], b"abc", "outside its buffer"),
        (pyarrow.string(), [0, 2, 1], b"abc", "outside its buffer"),
        (pyarrow.string(), [-5, 1, 2], b"abc", "outside its buffer"),
        (pyarrow.string(), [0, 1, 3], b"a\xe4\xb8\xad", r"texts\[1\].*not valid UTF-8"),
        (pyarrow.string(), [0, 3, 3], b"\xed\xa0\x80", r"texts\[0\].*not valid UTF-8"),
        (pyarrow.string_view(), [0, 0, 0, 0, 13, 0, 1, 0], b"a" * 13, "a buffer that it does not have"),
        (pyarrow.string_view(), [0, 0, 0, 0, 13, 0, 0, 1], b"a" * 13, "outside its buffer"),
        (pyarrow.string_view(), [0, 0, 0, 0, -1, 0, 0, 1], b"a" * 13, "outside its buffer"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_buffers_are_not_trusted(kind, slots, data, fault):
    with pytest.raises(InvalidField, match=fault):
        loaded("gpt2").encode_batch(damaged(kind, slots, data))


def test_chunks_that_share_a_dictionary_take_no_more_work_than_their_rows():
    """Arrow counts every byte that it allocates, which measures work without a clock."""
    column = pyarrow.array(map(str, range(20_000))).dictionary_encode()
    chunks = pyarrow.chunked_array([column[start : start + 100] for start in range(0, len(column), 100)])
    before = pyarrow.default_memory_pool().total_bytes_allocated()
    counts = loaded("gpt2").count_batch(chunks)
    assert pyarrow.default_memory_pool().total_bytes_allocated() - before < 50 * len(column)
    assert counts == loaded("gpt2").count_batch(column.to_pylist())


@pytest.mark.parametrize("index", [-1, 2])
def test_an_index_outside_the_dictionary_is_not_trusted(index):
    with pytest.raises(InvalidField, match="outside its dictionary"):
        loaded("gpt2").encode_batch(pyarrow.DictionaryArray.from_arrays([0, index], ["a", "b"], safe=False))


def test_an_error_names_the_first_row_at_fault(tmp_path):
    model = {"type": "Unigram", "unk_id": None, "vocab": [["a", -1.0]]}
    (tmp_path / "tokenizer.json").write_text(json.dumps({"version": "1.0", "added_tokens": [], "model": model}))
    with pytest.raises(UnencodableText, match=r"texts\[30000\]: .* U\+0062"):
        tokenserve.load(tmp_path / "tokenizer.json").encode_batch(["a"] * 30_000 + ["b", "a", "c"] * 9000, threads=3)


def test_rows_share_a_budget():
    assert len(loaded("gpt2").encode_batch(["a b"] * 50, budget=Budget(100, 1000))) == 50
    with pytest.raises(TooManyTokens):
        loaded("gpt2").encode_batch(["a b"] * 51, budget=Budget(100, 1000))


@pytest.mark.parametrize("change", [lambda ids: ids, lambda ids: ids[:2], lambda ids: ids[:1] + ids[1:], copy.deepcopy])
def test_ids_survive_being_stored(change):
    ids = change(loaded("gpt2").encode("hello world"))
    assert b"tokenserve" not in pickle.dumps(ids)
    assert pickle.loads(pickle.dumps(ids)) == ids
    assert isinstance(ids, array)
    assert repr(ids) == "array('I', [31373, 995])"
    assert "[31373,995]" in pandas.DataFrame({"ids": [ids]}).to_json()
    assert polars.Series(ids).to_list() == [31373, 995]


def test_adding_to_an_array_of_ids_still_changes_it_in_place():
    for first in (array("I", [5303]), loaded("gpt2").encode("hi")):
        same = first
        first += loaded("gpt2").encode("hello")
        assert same.tolist() == [5303, 31373]


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/pod/app", {"pod/app/cpu.max": "max 100000", "pod/cpu.max": "250000 100000"}, 3),
        ("0::/seen/from/the/host", {"cpu.max": "50000 100000"}, 1),
        ("3:cpu,cpuacct:/", {"cpu,cpuacct/cpu.cfs_quota_us": "400000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}, 4),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_a_containers_cpu_quota(tmp_path, membership, files, cores):
    for name, content in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    assert cpu_quota(tmp_path / "membership", tmp_path) == cores

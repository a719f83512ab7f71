"""Our JSON reader and writer, against Python's own, which is what vLLM and transformers use."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenserve.base.budget import Budget
from tokenserve.base.json import reader
from tokenserve.base.json.parser import TooManyValues, loads
from tokenserve.base.json.writer import canonical, compact, compact_items, indented
from tokenserve.errors import BodyTooComplex

from tests.chat.rendering import REFUSED, ours, theirs

TEXTS = st.text(st.characters() | st.sampled_from('"\\\n\x7f\ud800a'), max_size=8)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=8,
)
OPTIONS = ["", "indent=2", "indent=0", "indent='\t'", "ensure_ascii=true", "sort_keys=true", "separators=(',', ':')"]
FRAGMENTS = [*'[]{},:" \n\x0c\x00-1\\', '"a"', '"a":', "null", "NaN", "1e5", "\\u00e9", "\\ud83d", "\\ude00", "\ufeff"]


def read(text, max_values=1000):
    return loads(text, Budget(), max_values, counts_keys=True)


def outcome(reader, text):
    try:
        return repr(reader(text))
    except ValueError:
        return REFUSED


@given(VALUES, st.sampled_from(OPTIONS))
def test_values_are_written_as_transformers_writes_them(value, options):
    source = f"{{{{ value | tojson({options}) }}}}{{{{ value }}}}"
    assert ours(source, value=value) == theirs(source, value=value)


@pytest.mark.parametrize("piece", ["a", "'", '"', "'\"", 'é"\n😀\\\x00\ud800'])
def test_long_texts_are_written_as_transformers_writes_them(piece):
    source, value = "{{ value | tojson }}{{ value | tojson(true) }}{{ value }}", ["'" + "a" * 20_000 + piece * 20_000]
    assert ours(source, value=value) == theirs(source, value=value)


@given(VALUES)
def test_each_style_is_written_as_python_writes_it(value):
    tight = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    assert compact(value, Budget()) == tight
    assert compact_items([value, value], " | ", Budget()) == f"{tight} | {tight}"
    assert canonical(value, Budget()) == json.dumps(value, sort_keys=True)
    assert indented(value, Budget()) == json.dumps(value, ensure_ascii=False, indent=2)


def test_indents_stop_growing_at_twelve_levels():
    value = json.loads("[" * 15 + "0" + "]" * 15)
    assert indented(value, Budget()) == re.sub(" {24,}", " " * 24, json.dumps(value, indent=2))


def test_more_keys_than_one_batch_are_sorted():
    value = dict.fromkeys(map(str, range(5000)))
    assert canonical(value, Budget()) == json.dumps(value, sort_keys=True)


@given(VALUES, st.sampled_from([None, 1]), st.booleans())
def test_json_is_read_as_python_reads_it(value, indent, ascii_only):
    text = json.dumps(value, indent=indent, ensure_ascii=ascii_only)
    assert repr(read(text)) == repr(json.loads(text))


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=8).map("".join))
def test_broken_json_is_refused_where_python_refuses_it(text):
    assert outcome(read, text) == outcome(json.loads, text)


@pytest.mark.parametrize("text", ["[1,]", "[,1]", '{"a":1,}', '{"a":1 "b":2}', "{1:2}", "[] []", '{"a":1,"a":2}', ""])
def test_near_misses_are_read_as_python_reads_them(text):
    assert outcome(read, text) == outcome(json.loads, text)


@pytest.mark.parametrize(
    "piece", ["a", "é😀", '\\"', "\\\\u", "\\ud83d\\ude00", "\\ud83d", "\ud83d\\ude00", "\n", "\\u12"]
)
@pytest.mark.parametrize("ending", ['"]', '", "b"]', "", "\\"])
def test_long_strings_are_read_as_python_reads_them_wherever_a_slice_ends(piece, ending):
    for shift in range(12):
        text = '["' + "a" * (16_370 + shift) + piece * 3000 + ending
        assert outcome(read, text) == outcome(json.loads, text)


def test_keys_and_values_are_counted():
    assert read('{"a": [1, 2]}', max_values=5) == {"a": [1, 2]}
    with pytest.raises(TooManyValues):
        read('{"a": [1, 2]}', max_values=4)


def test_counted_arguments_have_a_limit_for_each_call_and_one_for_the_request(monkeypatch):
    monkeypatch.setattr(reader, "MAX_VALUES_IN_A_CALL", 4)
    monkeypatch.setattr(reader, "MAX_ARGUMENT_VALUES", 10)
    with pytest.raises(BodyTooComplex, match="over 4 "):
        reader.parsed_arguments("[1, 2, 3, 4]", Budget())
    budget = Budget()
    for _ in range(2):
        assert reader.parsed_arguments('{"a": [1, 2]}', budget) == {"a": [1, 2]}
    with pytest.raises(BodyTooComplex, match="over 10 "):
        reader.parsed_arguments("[1, 2]", budget)

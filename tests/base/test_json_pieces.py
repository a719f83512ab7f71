"""Parsing JSON in pieces gives what the standard library gives, and refuses what orjson refuses."""

import json

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenserve.base.json.pieces import parse_in_pieces

strings = st.text('ab"\\,:[]{} é', max_size=5)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-999, 999) | strings,
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(strings, inner, max_size=6),
)
piece_sizes = st.integers(1, 6)


@given(values, st.sampled_from([None, 1]), piece_sizes)
def test_the_same_value(value, indent, most_values):
    written = json.dumps(value, indent=indent)
    assert json.dumps(parse_in_pieces(f" {written}\n".encode(), most_values), indent=indent) == written


@given(values, st.data(), piece_sizes)
def test_a_damaged_body_is_read_or_refused_as_a_whole_one_is(value, data, most_values):
    written = json.dumps([value, {"a": value, "b": [value]}]).encode()
    for _ in range(10):
        at = data.draw(st.integers(0, len(written) - 1))
        put = data.draw(st.sampled_from([b"", b",", b":", b"[", b"]", b"{", b"}", b'"', b"\\", b"1"]))
        damaged = written[:at] + put + written[at + data.draw(st.integers(0, 2)) :]
        try:
            expected = orjson.loads(damaged)
        except orjson.JSONDecodeError:
            with pytest.raises(orjson.JSONDecodeError):
                parse_in_pieces(damaged, most_values)
        else:
            assert repr(parse_in_pieces(damaged, most_values)) == repr(expected)


@given(st.text('a"\\\né猫🦊', min_size=60, max_size=300), st.booleans(), st.data())
def test_a_long_string_is_never_cut_inside_a_character_or_an_escape(text, ascii_only, data):
    written = json.dumps({text: text, "b": [text]}, ensure_ascii=ascii_only).encode()
    assert parse_in_pieces(written, 1) == {text: text, "b": [text]}
    with pytest.raises(orjson.JSONDecodeError):
        parse_in_pieces(written[: data.draw(st.integers(0, len(written) - 1))], 1)


def test_of_two_equal_keys_the_last_wins():
    assert parse_in_pieces(b'{"a": 1, "b": [2, 3, 4], "c": 5, "a": 6}', 1) == {"a": 6, "b": [2, 3, 4], "c": 5}

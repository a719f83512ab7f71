"""A reply has the bytes that orjson would write."""

from array import array

import orjson
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from tokenserve.serving.http.json_writer import fill_in, write_json

texts = st.text() | st.text(st.characters(max_codepoint=127)) | st.sampled_from(["a" * 128, "a" * 129, 'a"', "\x7f"])
ids = st.lists(st.integers(0, 2**32 - 1) | st.integers(0, 200_000)).map(lambda numbers: array("I", numbers))
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | texts | ids,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(texts, inner, max_size=4),
    max_leaves=12,
)


@given(values)
@example({"results": [{"ids": array("I", range(size)), "count": size} for size in (0, 700, 70_000, 3)]})
@example({"a": array("I", [10**power - less for power in range(10) for less in (0, 1)]), "b": 2**32 - 1, "c": 2**32})
@example({"a": array("I", range(5000)), "é": {}})
def test_a_value_is_written_as_orjson_writes_it(value):
    expected = orjson.dumps(value, default=list)
    assert write_json(value) == expected
    assert fill_in((b"[", b",", b"]"), (value, expected)) == b"[%b,%b]" % (expected, expected)


@pytest.mark.parametrize("value", [{1: 2}, {"a": 2**64}, {"a": "\ud800"}])
def test_what_orjson_refuses_is_refused(value):
    with pytest.raises(orjson.JSONEncodeError):
        write_json(value)

"""Work that is done in slices gives what it would in one piece. The slices are tiny, so they cut everywhere."""

import random
from array import array

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenserve.engine import gil_slices
from tokenserve.errors import ReplyTooLarge, UnknownId

from tests.references import SentencePieceReference, TokenizersReference, hub_file, loaded
from tests.texts import PROSE

TEXT = PROSE + " Don't , he said . 猫 🙂 é"


@pytest.fixture
def tiny_slices(monkeypatch):
    monkeypatch.setattr(gil_slices, "ITEMS", 6)
    monkeypatch.setattr(gil_slices, "CHARS", 5)


@given(
    st.text("ab ", max_size=40), st.lists(st.tuples(st.text("ab ", min_size=1, max_size=7), st.text("ab", max_size=2)))
)
def test_replacing(tiny_slices, text, replacements):
    expected = text
    for old, new in replacements:
        expected = expected.replace(old, new)
    assert gil_slices.replace(text, replacements) == expected


@given(st.lists(st.sampled_from([*b"a\x80\x9f\xa0\xbf\xc2\xe0\xe4\xed\xf0\xf4\xff"]), max_size=40).map(bytes))
def test_decoding_broken_utf8(tiny_slices, data):
    assert gil_slices.decode_utf8(data, "replace") == data.decode(errors="replace")


@pytest.mark.parametrize("chars", ["ab", "aé", "éa猫", "猫é🙂a\ud800"])
def test_long_strings_of_different_widths_are_joined(chars):
    parts = [char * 600_000 for char in chars]
    joined = gil_slices.join([*parts, ""])
    assert joined == "".join(parts)
    assert joined.isascii() == chars.isascii()


@pytest.mark.parametrize("name", ["gpt2", "bert-base-uncased", "t5-small"])
@pytest.mark.parametrize("form", [list, tuple, iter, lambda ids: array("I", ids), lambda ids: array("q", ids)])
@pytest.mark.usefixtures("tiny_slices")
def test_decoding_pieces_and_streams(name, form):
    ours, reference = loaded(hub_file(name)), TokenizersReference(hub_file(name))
    ids, stream = reference.encode(TEXT, False)[0], ours.stream_decoder()
    assert ours.decode(form(ids)) == stream.feed(form(ids)) + stream.finish() == reference.decode(ids)
    assert ours.pieces(form(ids)) == list(map(reference.library.id_to_token, ids))


@pytest.mark.usefixtures("tiny_slices")
def test_offsets_and_type_ids_of_a_pair():
    reference = TokenizersReference(hub_file("bert-base-uncased")).library
    reference.enable_truncation(45)
    expected = reference.encode(TEXT, TEXT[:99])
    found = loaded("bert-base-uncased").tokenize(
        TEXT, TEXT[:99], add_special_tokens=True, offsets="char", max_tokens=45
    )
    assert (found.ids.tolist(), found.type_ids.tolist()) == (expected.ids, expected.type_ids)
    assert found.offsets == expected.offsets


@pytest.mark.parametrize("bad", [-1, 50257])
@pytest.mark.usefixtures("tiny_slices")
def test_an_unknown_id_is_placed_in_the_whole_sequence(bad):
    with pytest.raises(UnknownId, match="position 20"):
        loaded("gpt2").decode([50256] * 20 + [bad], skip_special_tokens=True)


def test_a_decoding_of_megabytes():
    ids = random.Random(0).choices(range(50257), k=300_000)
    assert loaded("gpt2").decode(ids) == TokenizersReference(hub_file("gpt2")).decode(ids)


def test_joined_bytes_are_not_repaired():
    # GPT-2 has the bytes of "猫" as the tokens 163, 234 and 104.
    assert loaded("gpt2").compiled.joined_bytes([31373, 163, 234, 50256], 20) == b"hello\xe7\x8c<|endoftext|>"
    assert loaded("gpt2").compiled.joined_bytes([]) == b""
    with pytest.raises(ReplyTooLarge):
        loaded("gpt2").compiled.joined_bytes([31373, 163, 234, 50256], 19)
    with pytest.raises(UnknownId, match="position 1"):
        loaded("gpt2").compiled.joined_bytes([0, 50257])


def test_joined_bytes_keep_the_first_space_and_spell_control_tokens():
    file = hub_file("t5-small", "spiece.model")
    reference = SentencePieceReference(file).library
    ids = [*reference.encode("hello world"), reference.eos_id()] * 100_000
    assert loaded(file).compiled.joined_bytes(ids) == b" hello world</s>" * 100_000

"""Faults that users of other tokenizers have reported. The routes' share is in tests/serving/http."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import sentencepiece
import tokenizers
import tokenserve
from tokenserve.errors import UnknownId

from tests.references import data_path, hub_file, loaded
from tests.texts import PROSE


def reference(name):
    return tokenizers.Tokenizer.from_file(str(hub_file(name)))


@pytest.mark.parametrize(("name", "token", "id"), [("gpt2", "<|endoftext|>", 50256), ("t5-small", "</s>", 1)])
def test_special_token_text_is_ordinary_unless_asked(name, token, id):
    tokenizer, text = loaded(name), f"a {token} b"
    for _ in range(2):  # The second round meets what the first left in the word cache.
        assert id not in tokenizer.encode(text)
        assert id in tokenizer.encode(text, parse_special_tokens=True)


def test_text_that_normalizes_to_a_special_token():
    text = "a ＜/s＞ b"
    assert (
        loaded("t5-small").encode(text, parse_special_tokens=True).tolist()
        == reference("t5-small").encode(text).ids[:-1]
    )
    assert 1 not in loaded("t5-small").encode(text)


def test_surrogates():
    found = loaded("gpt2").tokenize("page \udb80 two", offsets="char")
    expected = reference("gpt2").encode("page \ufffd two")
    assert (found.ids.tolist(), found.offsets) == (expected.ids, expected.offsets)
    joined = loaded("gpt2").tokenize("\ud83e\udd8a a", offsets="char")
    assert (joined.ids.tolist(), joined.offsets[-1]) == (reference("gpt2").encode("🦊 a").ids, (2, 4))


def test_a_cut_never_splits_a_character():
    data_path()
    assert [loaded("cl100k_base").truncate("猫がいる", limit).text for limit in (1, 2, 3)] == ["", "", "猫"]


def test_a_chunk_edge_loses_no_text():
    chunks = [chunk.text for chunk in loaded("gpt2").chunks("Größe 🧪 prüfen", 4)]
    assert "".join(chunks) == "Größe 🧪 prüfen"
    assert all(0 < len(reference("gpt2").encode(chunk)) <= 4 for chunk in chunks)


def test_stored_truncation_and_padding_are_ignored(tmp_path):
    library = reference("bert-base-uncased")
    library.enable_truncation(128)
    library.enable_padding(length=128)
    library.save(str(tmp_path / "tokenizer.json"))
    tokenizer = tokenserve.load(tmp_path / "tokenizer.json")
    assert (tokenizer.count("tree " * 300), tokenizer.count("good morning")) == (300, 2)


def test_a_stream_gives_whole_characters_as_they_complete():
    for source in ("gpt2", data_path("vocabularies", "mistral-v1")):
        stream = loaded(source).stream_decoder()
        parts = [stream.feed(id) for id in loaded(source).encode("ok 🦊 go")]
        assert ("".join(parts), parts[-1], stream.finish(), stream.held_ids) == ("ok 🦊 go", " go", "", 0)
    with pytest.raises(UnknownId, match="position 8"):
        stream.feed([5, 999_999])


def test_tokens_that_share_a_character_each_have_its_span():
    assert loaded("gpt2").tokenize("a🧪", offsets="byte").offsets == [(0, 1), *[(1, 5)] * 3]


def test_spans_in_other_formats_cover_what_they_touch():
    assert loaded(hub_file("t5-small", "spiece.model")).tokenize("ﬁne  e\u0301", offsets="char").offsets[::2] == [
        (0, 3),
        (5, 7),
    ]
    data_path()
    assert loaded("cl100k_base").tokenize("猫が", offsets="char").offsets == [(0, 1)] * 3 + [(1, 2)]


@pytest.mark.slow
def test_each_file_of_a_model_matches_its_own_library():
    text, path = "Hue\u0302\u0301", hub_file("xlm-roberta-base", "sentencepiece.bpe.model")
    assert tokenserve.load(path).encode(text).tolist() == sentencepiece.SentencePieceProcessor(str(path)).encode(text)
    expected = reference("xlm-roberta-base").encode(text, add_special_tokens=False).ids
    assert tokenserve.load(hub_file("xlm-roberta-base")).encode(text).tolist() == expected


def test_float32_sums_over_a_long_text():
    path, text = hub_file("t5-small", "spiece.model"), (PROSE + "..... ---- 0000000 ") * 1500
    assert loaded(path).encode(text).tolist() == sentencepiece.SentencePieceProcessor(str(path)).encode(text)


@pytest.mark.parametrize("char", ["z", " "])
def test_a_million_of_one_character(char):
    assert loaded("gpt2").decode(loaded("gpt2").encode(char * 1_000_000)) == char * 1_000_000


@pytest.mark.slow_under_sanitizers
def test_threads_share_a_tokenizer_while_its_word_cache_fills_and_is_renewed():
    tokenizer, seeded = tokenserve.load("gpt2"), random.Random(0)
    texts = [
        " ".join(
            seeded.randbytes(20).hex().translate(dict(zip(b"0123456789", "ghijklmnop", strict=True)))
            for _ in range(500)
        )
        for _ in range(400)
    ]
    checked = texts[::40]
    expected = [reference("gpt2").encode(text).ids for text in checked]

    def work(index):
        tokenizer.encode(texts[index])
        tokenizer.tokenize(texts[index], max_tokens=3)
        return tokenizer.encode(checked[index % 10]).tolist() == expected[index % 10]

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(len(texts))))

import base64
import io
import json
import random
import shutil
from functools import cache

import pytest
import sentencepiece
import tiktoken
import tokenizers
import tokenserve
from tokenserve.errors import InvalidVocabulary, UnsupportedVocabulary, VocabularyError

from tests.references import data_path, hub_file
from tests.texts import FRAGMENTS, PROSE

TEXT = PROSE + "Größe 猫 #hash ## 🧪"
SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "blank lines at the end": lambda text: (text + "\n\n").encode(),
    "no final newline": lambda text: text.rstrip("\n").encode(),
}
RANKS = {bytes([byte]): byte for byte in range(256)} | {b"th": 256, b"the": 257, b" the": 258, b"unreachable": 260}


def rank_file(ranks=RANKS):
    return "".join(f"{base64.b64encode(token).decode()} {rank}\n" for token, rank in ranks.items())


@cache
def reference_for(name):
    return tokenizers.Tokenizer.from_file(str(hub_file(name)))


@pytest.mark.parametrize("save", SAVED)
@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("bert-base-uncased", ["vocab.txt"]),
        ("bert-base-cased", ["vocab.txt"]),
        ("bert-base-uncased", ["tokenizer.json"]),
        ("gpt2", ["vocab.json", "merges.txt"]),
        ("roberta-base", ["merges.txt", "vocab.json"]),
    ],
)
def test_however_it_was_saved(tmp_path, save, name, files):
    for file in files:
        (tmp_path / file).write_bytes(SAVED[save](hub_file(name, file).read_bytes().decode()))
    ours, reference = tokenserve.load(tmp_path / files[0]), reference_for(name)
    expected = reference.encode(TEXT, add_special_tokens=False).ids
    assert ours.encode(TEXT).tolist() == expected
    assert ours.decode(expected) == reference.decode(expected, skip_special_tokens=False)
    assert ours.vocab_size == reference.get_vocab_size()


@pytest.mark.parametrize("save", SAVED)
def test_a_rank_file_with_its_pattern(tmp_path, save):
    (path := tmp_path / "any-name").write_bytes(SAVED[save](rank_file()))
    with pytest.raises(UnsupportedVocabulary, match=r"`pattern`.*config"):
        tokenserve.load(path)
    reference = tiktoken.Encoding("x", pat_str=r" ?\w+|[,.]", mergeable_ranks=RANKS, special_tokens={"<e>": 300})
    ours, text = tokenserve.load(path, pattern=r" ?\w+|[,.]", special_tokens={"<e>": 300}), TEXT + "<e>unreachable"
    assert ours.encode(text, parse_special_tokens=True).tolist() == reference.encode(text, allowed_special="all")


def test_a_published_rank_file_is_recognised_by_its_content(tmp_path):
    text = data_path("vocabularies", "llama3", "tokenizer.model").read_text()
    (tmp_path / "ranks.txt").write_bytes(SAVED["utf-16"](text))
    ids = tokenserve.load(tmp_path / "ranks.txt").encode(
        "<|eot_id|>", add_special_tokens=True, parse_special_tokens=True
    )
    assert ids.tolist() == [128000, 128009]


def test_tekken(tmp_path):
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    vocab = [
        {"rank": rank, "token_bytes": base64.b64encode(token).decode(), "token_str": None}
        for rank, token in enumerate(RANKS)
    ]
    config = {
        "pattern": r" ?\w+|\W",
        "num_vocab_tokens": 260,
        "default_vocab_size": 288,
        "default_num_special_tokens": 30,
        "version": "v3",
    }
    (path := tmp_path / "tekken.json").write_text(json.dumps({"config": config, "vocab": vocab}))
    ours, reference = tokenserve.load(path), Tekkenizer.from_file(path)
    assert ours.encode(TEXT, add_special_tokens=True).tolist() == reference.encode(TEXT, bos=True, eos=False)
    assert ours.pieces(range(30)) == [reference.id_to_piece(id) for id in range(30)]


@pytest.mark.parametrize("model_type", ["bpe", "unigram"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byte_fallback": True, "user_defined_symbols": ["<sep>", "ﬁ", "the t"], "control_symbols": ["<c>"]},
        {"normalization_rule_name": "nmt_nfkc_cf", "add_dummy_prefix": False, "split_by_whitespace": False},
        {"normalization_rule_name": "identity", "remove_extra_whitespaces": False, "byte_fallback": True},
        {"treat_whitespace_as_suffix": True, "unk_surface": "?"},
    ],
)
def test_sentencepiece_options(tmp_path, model_type, options):
    model, size = io.BytesIO(), 90 + 256 * options.get("byte_fallback", 0)
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(PROSE.split(".")),
        model_writer=model,
        model_type=model_type,
        vocab_size=size,
        hard_vocab_limit=False,
        minloglevel=2,
        **options,
    )
    (tmp_path / "model").write_bytes(model.getvalue())
    ours, reference = (
        tokenserve.load(tmp_path / "model"),
        sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()),
    )
    seeded = random.Random(0)
    for _ in range(500):
        text = "".join(seeded.choices([*FRAGMENTS, *PROSE.split(" "), *"    " * 9, "<sep>", "<c>", "<s>"], k=12))
        assert (
            ours.encode(text).tolist() == ours.tokenize(text, offsets="char").ids.tolist() == reference.encode(text)
        ), text
        ids = seeded.choices(range(ours.vocab_size), k=5)
        assert ours.decode(ids) == reference.decode(ids)


@pytest.mark.parametrize(
    ("name", "file"),
    [("gpt2", "tokenizer.json"), ("t5-small", "spiece.model"), ("gpt2", "merges.txt"), ("gpt2", "vocab.json")],
)
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_file_cut_short_is_refused(tmp_path, name, file, kept):
    if not file.startswith(("tok", "spi")):
        for partner in ("vocab.json", "merges.txt"):
            shutil.copyfile(hub_file(name, partner), tmp_path / partner)
    data = hub_file(name, file).read_bytes()
    (tmp_path / file).write_bytes(data[: int(len(data) * kept)])
    with pytest.raises(InvalidVocabulary, match=file):
        tokenserve.load(tmp_path / file)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0", "git lfs pull"),
        (b"<html>Not found</html>", "known format"),
        (b"\n[PAD]\n[UNK]\n", "shift ids"),
        (b'{"architectures": ["BertModel"]}', "not a vocabulary"),
        (b'{"model": {"type": "WordLevel", "vocab": {}}}', "WordLevel"),
        (b'{"model": {"vocab": {"a": 0, "b": 1}, "merges": ["a b"]}}', "merge 1 needs 'ab'"),
        (b'{"model": {"vocab": {"a": 0, "b": 0}, "merges": []}}', "two tokens"),
        (b'{"model": {"vocab": {"a": 4000000000}, "merges": []}}', "not an id"),
        (b'{"model": {"vocab": [["a", NaN]]}}', "score"),
        (b'{"model": {"vocab": [["a", -1.0]]}, "normalizer": {"type": "Rot13"}}', "normalizer 'Rot13'"),
        (
            b'{"model": {"vocab": [["a", -1]]}, "normalizer": {"type": "Precompiled", "precompiled_charsmap": "AAAA"}}',
            "damaged",
        ),
    ],
)
def test_the_cause_is_named(tmp_path, content, reason):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(VocabularyError, match=reason):
        tokenserve.load(tmp_path / "file")

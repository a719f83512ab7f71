import gzip
import json
import pydoc_data.topics
import random

import pytest
import tokenizers
import tokenserve
from tokenserve.catalog import published

from tests.servers import run, serving
from tests.texts import FRAGMENTS, PROSE

pytestmark = pytest.mark.slow_under_sanitizers

CORPUS = "\n".join(pydoc_data.topics.topics.values())[:150_000] + "".join(FRAGMENTS) + " <0x41> <unk> <s>" * 200
LOSSLESS = [
    {"algorithm": "bpe"},
    {"algorithm": "bpe", "split": "o200k"},
    {"algorithm": "bpe", "style": "characters", "byte_fallback": True},
    {"algorithm": "bpe", "style": "sentencepiece"},
    {"algorithm": "unigram", "byte_fallback": True},
]
OTHERS = [
    {"algorithm": "bpe", "style": "characters", "lowercase": True},
    {"algorithm": "wordpiece"},
    {"algorithm": "wordpiece", "score": "ratio", "lowercase": True, "nfkc": True},
    {"algorithm": "unigram", "nfkc": True, "collapse_whitespace": True, "drop_share": 0.5},
]


def assert_tokenizers_agrees(path, lossless):
    ours, reference, seeded = tokenserve.load(path), tokenizers.Tokenizer.from_file(str(path)), random.Random(0)
    for text in [
        PROSE,
        CORPUS[-9000:],
        *("".join(seeded.choices([*FRAGMENTS, "ü", "<0x41>"], k=20)) for _ in range(200)),
    ]:
        ids = ours.encode(text, add_special_tokens=True, parse_special_tokens=True).tolist()
        assert ids == reference.encode(text).ids
        assert ours.decode(ids) == reference.decode(ids, skip_special_tokens=False)
        plain = text.replace("▁", "").replace("<unk>", "")
        assert not lossless or ours.decode(ours.encode(plain)) == plain


@pytest.mark.parametrize("options", LOSSLESS + OTHERS, ids=str)
def test_tokenizers_loads_it_and_gives_the_same_ids(tmp_path, options):
    trained, again = (
        tokenserve.train(texts=[CORPUS], vocab_size=1000, special_tokens=["<s>"], **options) for _ in "12"
    )
    assert trained.json == again.json
    assert trained.report.vocab_size == 1000
    assert trained.report.bytes_per_token > 1.5
    assert trained.tokenizer.pieces(trained.tokenizer.encode("<s>", parse_special_tokens=True)) == ["<s>"]
    assert_tokenizers_agrees(trained.save(tmp_path), options in LOSSLESS)


def test_unigram_keeps_every_character():
    trained = tokenserve.train(texts=[PROSE * 3], algorithm="unigram", vocab_size=60)
    assert set(PROSE.replace(" ", "▁")) <= {piece for piece, _ in json.loads(trained.json)["model"]["vocab"]}


@pytest.mark.parametrize("algorithm", ["bpe", "wordpiece", "unigram"])
def test_the_bundled_vocabularies(algorithm):
    assert_tokenizers_agrees(published.bundled()[f"tiny-{algorithm}"], algorithm != "wordpiece")


def test_offline_with_empty_caches_all_three_algorithms_answer(tmp_path):
    empty = dict.fromkeys(["TIKTOKEN_CACHE_DIR", "TOKENSERVE_CACHE_DIR", "HF_HOME", "HF_HUB_CACHE"], str(tmp_path))
    with serving("--offline", env=empty) as server:
        cards = server.client.get("/v1/models").json()["data"]
        assert sorted(card["algorithm"] for card in cards) == ["bpe", "unigram", "wordpiece"]
        for card in cards:
            ids = server.ok("/v1/encode", text="hello world", model=card["id"])["ids"]
            assert server.ok("/v1/decode", ids=ids, model=card["id"])["text"] == "hello world"


def test_every_way_in_gives_the_same_file(tmp_path):
    record = (json.dumps({"doc": {"body": PROSE}}) + "\r\n\r\n").encode("utf-8-sig")
    files = {"a.txt": PROSE.encode("utf-16"), "b.gz": gzip.compress(PROSE.encode()), "c": record, "d/e": PROSE.encode()}
    files |= {"d/image": b"\x89PNG\0\0\0\rIHDR" + bytes(range(256)), "f.jsonl": json.dumps({"text": PROSE}).encode()}
    for name, data in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
    expected = tokenserve.train(texts=PROSE, algorithm="bpe", vocab_size=300).json
    for given in (["a.txt"], ["b.gz"], ["c", "--field", "doc.body"], ["d"], ["f.jsonl"], []):
        done = run(
            "train", "--algorithm=bpe", "--vocab-size=300", "-o", "d/out", *given, input=files["b.gz"], cwd=tmp_path
        )
        assert "300 tokens" in done.stdout
        assert "0.00% unknown" in done.stdout
        assert (tmp_path / "d" / "out" / "tokenizer.json").read_bytes() == expected


def test_words_are_whole_across_the_blocks_of_a_large_file(tmp_path):
    (tmp_path / "text").write_text(text := (PROSE + "déjà 猫\n") * 9000)
    options = {"algorithm": "wordpiece", "vocab_size": 200}
    assert tokenserve.train(tmp_path / "text", **options).json == tokenserve.train(texts=text, **options).json


@pytest.mark.parametrize(
    ("content", "options", "reason"),
    [
        (b"", [], "empty"),
        (b" \n\n", [], "empty"),
        (b"\x7fELF\x02\x01\x01\0\0\0" + bytes(range(256)), [], "binary"),
        (b"caf\xe9 au lait", [], "not UTF-8 at byte 3"),
        (b"abc", ["--vocab-size=100"], "at least 256"),
        (b"abc", ["--score=ratio"], "does not apply"),
        (b'{"text": "a"}\n{"body": "b"}', ["--field=text"], "line 2 has no field"),
        (gzip.compress(PROSE.encode())[:-30], [], "ended"),
    ],
    ids=range(8),
)
def test_a_failure_is_one_line_and_keeps_the_old_file(tmp_path, content, options, reason):
    (tmp_path / "tokenizer.json").write_text("old")
    done = run("train", "--algorithm=bpe", "--vocab-size=300", "-o", tmp_path, *options, input=content)
    assert (done.returncode, done.stderr.count("\n"), reason in done.stderr) == (1, 1, True), done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("algorithm", ["bpe", "wordpiece", "unigram"])
def test_a_small_corpus_gets_a_smaller_vocabulary_and_a_warning(tmp_path, algorithm):
    done = run("train", "--algorithm", algorithm, "--vocab-size=5000", "-o", tmp_path, "--json", input=PROSE.encode())
    assert "warning: the corpus is too small" in done.stderr
    assert json.loads(done.stdout)["vocab_size"] == tokenserve.load(tmp_path).vocab_size < 5000

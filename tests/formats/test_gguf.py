"""A GGUF file gives llama.cpp's ids and text."""

import random
import unicodedata
from itertools import product

import pytest
import tokenserve
from tiktoken.load import load_tiktoken_bpe
from tokenserve.engine.byte_level import ALPHABET
from tokenserve.errors import InvalidVocabulary, UnsupportedVocabulary, VocabularyError

from tests import gguf_files
from tests.chat.examples.requests import HI, said
from tests.formats import gguf_cases, llama_cpp
from tests.formats.gguf_cases import MORE_FRAGMENTS
from tests.formats.llama_cpp import LlamaCpp
from tests.references import data_path, hub_file
from tests.texts import FRAGMENTS, PROSE

PUBLISHED = ["bert-bge", "deepseek-coder", "falcon", "gpt-2", "llama-spm", "phi-3", "starcoder"]
CASES = list(gguf_cases.recorded()["answers"])
QUICK = ("deepseek-llm", "glm4", "mmbert", "soprano", "superbpe", "tekken-num3", "whitespace", "a marker at the start")
# One name for each rule that build 9222 has as it is today.
AS_IN_9222 = (
    *("default", "gpt-2", "starcoder", "smollm", "falcon", "llama-bpe", "qwen2", "qwen35", "bailingmoe", "seed-coder"),
    *("exaone-moe", "deepseek-coder", "deepseek-llm", "tiny_aya", "kimi-k2", "bloom", "viking", "chameleon", "youtu"),
    *("jais-2", "superbpe", "sarvam-moe"),
)
LLAMA_3_TOKENS = ["<|begin_of_text|>", "<|end_of_text|>", "<|eot_id|>"]
WRITTEN = {
    "bert": lambda: gguf_files.of_wordpiece(hub_file("bert-base-uncased", "vocab.txt")),
    "t5": lambda: gguf_files.of_sentencepiece(hub_file("t5-small", "spiece.model")),
    "t5 with all spaces": lambda: WRITTEN["t5"]() | {"remove_extra_whitespaces": False},
    "smollm": lambda: gguf_files.of_byte_level(hub_file("smollm2"), "smollm"),
    "mistral": lambda: gguf_files.of_sentencepiece(data_path("vocabularies", "mistral-v3", "tokenizer.model")),
}
LARGE = {
    "llama 3": lambda: gguf_files.of_ranks(
        load_tiktoken_bpe(str(data_path("vocabularies", "llama3", "tokenizer.model"))), LLAMA_3_TOKENS, "llama-bpe"
    ),
    "qwen": lambda: gguf_files.of_byte_level(data_path("vocabularies", "qwen3", "tokenizer.json"), "qwen2"),
    "gemma 3": lambda: gguf_files.of_gemma(data_path("vocabularies", "gemma3", "tokenizer.json"), "llama"),
    # Build 9222 cleans its spaces by default, and later ones do not.
    "gemma 4": lambda: (
        gguf_files.of_gemma(data_path("vocabularies", "gemma3", "tokenizer.json"), "gemma4") | {"clean_spaces": True}
    ),
}


def published(name, ending=""):
    return data_path("vectors", "llama.cpp", f"ggml-vocab-{name}.gguf{ending}")


def generated_texts(model, count):
    seeded, added = random.Random(0), [token.content for token in model.loaded.info.files.pipeline.added_tokens]
    added = added[:6] + added[-6:] + seeded.sample(added, min(len(added), 30))
    for _ in range(count):
        fragments = seeded.sample([*FRAGMENTS, *MORE_FRAGMENTS, *PROSE.split(" ")[:9], *added, *" " * 20], 12)
        yield "".join(seeded.choices(fragments, k=seeded.choice([1, 3, 8, 30])))


def corpus_sample(size):
    for path in sorted(path for path in data_path("corpus").rglob("*") if path.suffix == ".txt"):
        text = path.read_text()
        yield text[len(text) // 2 :][:size]


def without_marks(text):
    """Build 9222 keeps a mark that stands on its own in a WordPiece's text."""
    return "".join(char for char in text if unicodedata.category(char)[0] != "M")


def assert_agrees(path, full, more_texts=(), decodes=True):
    model, seeded = tokenserve.load(path), random.Random(1)
    as_agreed = without_marks if model.algorithm == "wordpiece" and not llama_cpp.is_current() else str
    with LlamaCpp(path) as reference:
        for text in map(as_agreed, (*generated_texts(model, 2000 if full else 200), *more_texts)):
            for add, parse in ((False, False), (True, True)):
                ids = reference.encode(text, add, parse)
                assert model.encode(text, add_special_tokens=add, parse_special_tokens=parse).tolist() == ids, text
            ids = seeded.choice([ids, ids[1:], seeded.choices(range(model.vocab_size), k=5)])
            for skip in (False, True) if decodes else ():
                decoded, stream = reference.decode(ids, skip), model.stream_decoder(skip_special_tokens=skip)
                assert model.decode(ids, skip_special_tokens=skip) == decoded, ids
                assert "".join(map(stream.feed, ids)) + stream.finish() == decoded, ids


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_files_give_their_vectors(name):
    model = tokenserve.load(published(name))
    texts = published(name, ".inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")[:-1]
    expected = [[*map(int, line.split())] for line in published(name, ".out").read_text().splitlines()]
    assert len(texts) > 40
    assert [model.encode(text).tolist() for text in texts] == expected


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_files_agree_with_llama_cpp(name, full):
    assert_agrees(published(name), full, corpus_sample(50_000 if full else 1000))


@pytest.mark.parametrize("name", [*WRITTEN, *(pytest.param(name, marks=pytest.mark.slow) for name in LARGE)])
def test_written_files_agree_with_llama_cpp(name, tmp_path, full):
    sample = corpus_sample(50_000 if full else 1000) if name in LARGE else [PROSE]
    assert_agrees(gguf_files.write(tmp_path / "model.gguf", (WRITTEN | LARGE)[name]()), full, sample)


def written_for(case, folder, spelled=gguf_cases.SPELLED):
    return gguf_files.write(folder / "model.gguf", gguf_cases.fields_of(case, gguf_cases.recorded()["texts"], spelled))


@pytest.mark.parametrize("case", [pytest.param(case, marks=[pytest.mark.slow] * (case not in QUICK)) for case in CASES])
def test_each_pre_tokenizer_gives_the_recorded_answers(case, tmp_path):
    model = tokenserve.load(written_for(case, tmp_path))
    assert gguf_cases.answer_of(model, case) == gguf_cases.recorded()["answers"][case]


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_each_pre_tokenizer_agrees_with_llama_cpp(case, tmp_path, full):
    if case not in AS_IN_9222:
        llama_cpp.need_current()
    path = written_for(case, tmp_path, gguf_cases.SPELLED if llama_cpp.is_current() else ())
    assert_agrees(path, full, decodes=not gguf_cases.garbles(case))


def test_bert_drops_marks_although_the_file_has_no_normalizer(tmp_path):
    model = tokenserve.load(gguf_files.write(tmp_path / "model.gguf", WRITTEN["bert"]()))
    assert model.encode("नमस्ते दुनिया").tolist() == [1327, 29867, 29874, 29859, 1325, 29863, 29868]


def test_a_long_number_is_grouped_in_linear_time(tmp_path):
    """As a regex, the rule looks ahead to the number's end from each group, and passes the limit on a search's time."""
    tokens = [*ALPHABET, "77", "777"]
    fields = {"model": "gpt2", "pre": "tiny_aya", "tokens": tokens, "merges": ["7 7", "77 7"]}
    model = tokenserve.load(gguf_files.write(tmp_path / "model.gguf", fields))
    assert model.encode("7" * 600_002).tolist() == [256, *[257] * 200_000]


def merging_every_pair():
    pairs = random.Random(0).sample(list(product(ALPHABET, repeat=2)), len(ALPHABET) ** 2)
    return {"model": "gpt2", "tokens": [*ALPHABET, *map("".join, pairs)], "merges": [*map(" ".join, pairs)]}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bert", "gpt-4o", "deepseek-v3", "deepseek-llm", "afmoe", "youtu", "llama-bpe"])
def test_every_code_point(name, tmp_path, full):
    if name not in AS_IN_9222:
        llama_cpp.need_current()
    fields = WRITTEN[name]() if name in WRITTEN else merging_every_pair() | {"pre": name}
    model = tokenserve.load(path := gguf_files.write(tmp_path / "model.gguf", fields))
    codes = [code for code in range(0x110000 if full else 0x32000) if not 0xD800 <= code <= 0xDFFF]
    with LlamaCpp(path) as reference:
        for start in range(0, len(codes), 500):
            text = "".join(f"a{char}a {char}.1{char}\n" for char in map(chr, codes[start : start + 500]))
            assert model.encode(text).tolist() == reference.encode(text, False, False), hex(codes[start])


def test_overlapping_tokens_are_taken_longest_first(tmp_path):
    added = ["ab<", "<bcd>", "<x", "d>e", "cd"]
    tokens, types = [*ALPHABET, "ae", *added], [*[1] * 257, 4, 3, 4, 3, 4]
    fields = {"model": "gpt2", "pre": "gpt-2", "tokens": tokens, "token_type": types, "merges": ["a e"]}
    texts = ["".join(random.Random(seed).choices([*added, "ab", "bcd>", "e", "x"], k=5)) for seed in range(300)]
    assert_agrees(gguf_files.write(tmp_path / "model.gguf", fields), False, texts)


@pytest.fixture
def small(tmp_path):
    tokens = ["<unk>", "<s>", "</s>", "▁", "H", "i", "Hi", "▁Hi", ":"]
    fields = {"model": "llama", "tokens": tokens, "token_type": [2, 3, 3, *[1] * 6], "llama.context_length": 777}
    return lambda name="model.gguf", weights=False, **more: gguf_files.write(tmp_path / name, fields | more, weights)


@pytest.mark.parametrize("start", ["", "{{ bos_token }}"])
def test_a_chat_has_one_bos_and_is_left_open(small, start):
    template = start + "{% for message in messages %}{{ message.content }}{{ eos_token }}{% endfor %}:"
    model = tokenserve.load(small(**{"tokenizer.chat_template": template}))
    assert model.render_chat([HI, said("assistant", "H")]) == "<s>Hi</s>:H"
    assert (model.encode_chat([HI]).tolist(), model.max_model_len) == ([1, 7, 2, 3, 8], 777)


def test_a_template_may_be_the_name_chatml(small):
    model = tokenserve.load(small(**{"tokenizer.chat_template": "chatml", "add_bos_token": False}))
    assert model.render_chat([HI]) == "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"


def test_a_folder_of_several_models_is_refused(small, tmp_path):
    for name in ("one-Q4_K_M.gguf", "one.f16.gguf", "._one.f16.gguf"):
        small(name)
    assert tokenserve.load(tmp_path).encode("Hi").tolist() == [7]
    small("two.f16.gguf")
    with pytest.raises(InvalidVocabulary, match="several models"):
        tokenserve.load(tmp_path)


def test_only_the_header_is_read_and_fingerprinted(small):
    before = tokenserve.load(path := small(weights=True))
    with path.open("r+b") as file:
        file.truncate(40 << 30)
    assert tokenserve.load(path).fingerprint == before.fingerprint
    assert tokenserve.load(small("other.gguf", weights=True, add_bos_token=False)).fingerprint != before.fingerprint


def test_a_split_model_and_a_folder_load_from_the_first_part(small, tmp_path):
    second = gguf_files.write(tmp_path / "m-00002-of-00002.gguf", {"split.no": 1})
    with pytest.raises(InvalidVocabulary, match=r"m-00001-of-00002\.gguf, is missing"):
        tokenserve.load(second)
    small("m-00001-of-00002.gguf")
    gguf_files.write(tmp_path / "a-mmproj.gguf", {})
    assert [tokenserve.load(source).encode("Hi").tolist() for source in (second, tmp_path)] == [[7], [7]]


@pytest.mark.parametrize(("fields", "named"), [({"model": "rwkv"}, "rwkv"), ({"model": "gpt2", "pre": "new"}, "new")])
def test_what_is_unknown_is_refused_by_name(small, fields, named):
    with pytest.raises(UnsupportedVocabulary, match=named):
        tokenserve.load(small(**fields))


def test_a_truncated_or_damaged_file_gets_a_clear_error(small):
    whole = (path := small()).read_bytes().rstrip(b"\0")
    for size in range(4, len(whole)):
        path.write_bytes(whole[:size])
        with pytest.raises(InvalidVocabulary, match="ends in the middle of its header"):
            tokenserve.load(path)
    for at in (4, 20, 28):  # The version, the number of fields, and the first key's length.
        path.write_bytes(whole[:at] + b"\x7f" + whole[at + 1 :])
        with pytest.raises(VocabularyError, match=r"version 127|header is damaged"):
            tokenserve.load(path)


def test_the_roles_are_the_files(small):
    model = tokenserve.load(small(bos_token_id=2, eos_token_id=1, padding_token_id=8))
    assert (model.bos_id, model.eos_id, model.pad_id) == (2, 1, 8)
    assert tokenserve.load(small("other.gguf")).pad_id is None

"""Kimi's and Whisper's rank files, against tiktoken set up as their own code sets it up."""

import json
import random
from base64 import b64encode
from itertools import groupby

import pytest
import tiktoken
import tokenizers
import tokenserve
from tokenserve.engine.byte_level import unspell
from tokenserve.engine.patterns import known
from tokenserve.errors import UnsupportedContent

from tests.chat import folders
from tests.chat.examples.requests import HI, said, tool
from tests.references import hub_file
from tests.texts import FRAGMENTS, PROSE


@pytest.fixture(scope="module")
def ranks():
    ids = tokenizers.Tokenizer.from_file(str(hub_file("gpt2"))).get_vocab()
    return {unspell(token): id for token, id in sorted(ids.items(), key=lambda item: item[1]) if id < 50256}


def write_ranks(path, ranks, more=b""):
    path.write_bytes(b"".join(b"%b %d\n" % (b64encode(token), rank) for token, rank in ranks.items()) + more)
    return path


@pytest.fixture
def kimi_folder(tmp_path, ranks):
    write_ranks(tmp_path / "tiktoken.model", ranks)
    named = {"50256": {"content": "[BOS]", "special": True}, "50260": {"content": "<think>", "special": False}}
    config = {"tokenizer_class": "TikTokenTokenizer", "added_tokens_decoder": named}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    return tmp_path


def kimis_slices(text):
    for start in range(0, len(text), 400_000):
        current = ""
        for _, chars in groupby(text[start : start + 400_000], str.isspace):
            run = "".join(chars)
            for at in range(0, len(run), 25_000):
                if at:
                    yield current
                    current = ""
                current += run[at : at + 25_000]
        yield current


def test_kimi(kimi_folder, ranks):
    special = {"[BOS]": 50256, "<|reserved_token_50257|>": 50257, "<think>": 50260}
    reference = tiktoken.Encoding("kimi", pat_str=known.KIMI, mergeable_ranks=ranks, special_tokens=special)
    model, seeded = tokenserve.load(kimi_folder), random.Random(0)
    texts = ["".join(seeded.choices([*FRAGMENTS, *special], k=20)) for _ in range(200)]
    for text in (*texts, "a " + "the" * 9000 + " b", "x" * 24_998 + "[BOS]", PROSE * 1200):
        expected = [id for part in kimis_slices(text) for id in reference.encode(part, allowed_special="all")]
        assert model.encode(text, parse_special_tokens=True).tolist() == expected, text[:100]
    assert tokenserve.load(kimi_folder / "tiktoken.model").encode("中文a").tolist() == reference.encode("中文a")


def test_kimis_tools_are_refused_where_its_code_writes_them(kimi_folder):
    (template := kimi_folder / "chat_template.jinja").write_text("[BOS]{{ messages[0].content }}")
    assert tokenserve.load(kimi_folder).encode_chat([HI], [tool()]).tolist() == [50256, 17250]
    template.write_text("{{ tools_ts_str }}{{ messages[0].content }} {{ thinking }}")
    model = tokenserve.load(kimi_folder)
    assert model.render_chat([HI]) == model.render_chat([HI], []) == "Hi True"
    assert model.render_chat([HI], chat_template_kwargs={"thinking": False}) == "Hi False"
    for options in ({"tools": [tool()]}, {"chat_template_kwargs": {"tools": [tool()]}}):
        with pytest.raises(UnsupportedContent, match="TypeScript"):
            model.encode_chat([HI], **options)


@pytest.mark.parametrize("of_k25", ["", "{{ tools_ts_str }}"])
def test_the_lengths_in_kimis_chats_are_counted_from_a_named_token(of_k25, kimi_folder, ranks):
    """transformers takes the named tokens out of a prompt before the model's code sees the rest."""
    (kimi_folder / "chat_template.jinja").write_text(of_k25 + "[BOS]{{ messages[0].content }}")
    reference = tiktoken.Encoding("kimi", pat_str=known.KIMI, mergeable_ranks=ranks, special_tokens={"<think>": 50260})
    texts = ["the" * 9000, "x" * 16_380, "word" * 3000]
    parts = [part for text in texts for part in (*kimis_slices(text), "<think>")]
    expected = [50256, *(id for part in parts for id in reference.encode(part, allowed_special="all"))]
    chat = [said("user", "<think>".join([*texts, ""]))]
    assert tokenserve.load(kimi_folder).encode_chat(chat).tolist() == expected


def test_the_assistants_mask_holds_in_a_chat_that_is_tokenized_in_slices(kimi_folder):
    turns = "{% for m in messages %}[BOS]{{ m.role }}:{{ m.content }}<think>{% endfor %}"
    (kimi_folder / "chat_template.jinja").write_text(turns + "{{ '[BOS]assistant:' if add_generation_prompt }}")
    model, long = tokenserve.load(kimi_folder), "word " * 6000
    encoding = model.tokenize_chat(
        [said("user", long), said("assistant", long), said("user", "a"), said("assistant", "b")]
    )
    masked = [id for id, flag in zip(encoding.ids, encoding.assistant_mask, strict=True) if flag]
    assert model.decode(masked) == f"{long}<think>b<think>"


def test_whispers_file_ends_with_an_empty_token(tmp_path, ranks):
    path = write_ranks(tmp_path / "multilingual.tiktoken", ranks, b"= 50256\n")
    model = tokenserve.load(path, encoding="whisper")
    # These are the ids that Whisper's models are published with.
    prompt = "<|startoftranscript|><|en|><|transcribe|><|notimestamps|><|0.00|>"
    assert model.encode(prompt, parse_special_tokens=True).tolist() == [50258, 50259, 50359, 50363, 50364]
    assert model.decode([31373, 50256, 995]) == "hello world"
    assert tokenserve.load(path, encoding="whisper-v3").special_tokens["<|notimestamps|>"] == 50364


def test_mistrals_versioned_file_alone_is_a_folders_vocabulary(tmp_path):
    folders.mistral(tmp_path, "sentencepiece", "v3")
    (tmp_path / "consolidated.safetensors").unlink()
    assert tokenserve.load(tmp_path).encode_chat([HI]).tolist() == [1, 3, 16127, 4]

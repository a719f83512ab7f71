"""Real vocabularies, each beside the library that defines its right answers."""

import importlib
import json
import os
from functools import cache
from pathlib import Path

import pytest
import tokenizers
import tokenserve
from huggingface_hub import hf_hub_download
from tokenserve.catalog import published

QWEN_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def data_path(*parts):
    if not (root := os.environ.get("TOKENSERVE_TEST_DATA")):
        pytest.skip("TOKENSERVE_TEST_DATA is not set")
    return Path(root, *parts)


@cache
def hub_file(name, file="tokenizer.json"):
    entry = published.entries()[name]
    return Path(hf_hub_download(entry.repository, file, revision=entry.revision))


@cache
def loaded(source):
    return tokenserve.load(source)


class TokenizersReference:
    def __init__(self, source):
        self.source = source
        self.library = tokenizers.Tokenizer.from_file(str(source))
        self.library.no_padding()
        self.library.no_truncation()
        self.special = {id for id, token in self.library.get_added_tokens_decoder().items() if token.special}

    def encode(self, text, parse):
        self.library.encode_special_tokens = not parse
        encoding = self.library.encode(text, add_special_tokens=False)
        return encoding.ids, encoding.offsets

    def decode(self, ids):
        return self.library.decode(ids, skip_special_tokens=False)


class TiktokenReference:
    def __init__(self, source, library):
        self.source, self.library = source, library

    def encode(self, text, parse):
        return self.library.encode(text, allowed_special="all") if parse else self.library.encode_ordinary(text), None

    def decode(self, ids):
        return self.library.decode(ids)


class SentencePieceReference:
    """sentencepiece never parses special tokens, so texts for it must have none."""

    def __init__(self, source):
        import sentencepiece

        self.source, self.library = source, sentencepiece.SentencePieceProcessor(str(source))

    def encode(self, text, parse):
        return self.library.encode(text), None

    def decode(self, ids):
        return self.library.decode(ids)


class TekkenReference:
    def __init__(self, source):
        from mistral_common.tokens.tokenizers.tekken import Tekkenizer

        self.source, self.library = source, Tekkenizer.from_file(source)

    def encode(self, text, parse):
        return self.library.encode(text, bos=False, eos=False), None

    def decode(self, ids):
        from mistral_common.tokens.tokenizers.base import SpecialTokenPolicy

        return self.library.decode(ids, SpecialTokenPolicy.KEEP)


def openai(name):
    import tiktoken

    data_path()
    return TiktokenReference(name, tiktoken.get_encoding(name))


def meta(name):
    """Meta's own tokenizer supplies the pattern and the special tokens.

    The tiktoken encoding inside it is the reference, because Meta's wrapper cuts very long texts into parts first.
    """
    path = data_path("vocabularies", name, "tokenizer.model")
    return TiktokenReference(path, importlib.import_module(f"llama_models.{name}.tokenizer").Tokenizer(path).model)


def by_name(name):
    reference = TokenizersReference(hub_file(name))
    reference.source = name
    return reference


def qwen_style(folder):
    """Qwen's pipeline over GPT-2's vocabulary."""
    document = json.loads(hub_file("gpt2").read_text())
    split = {"type": "Split", "pattern": {"Regex": QWEN_PATTERN}, "behavior": "Isolated", "invert": False}
    document["normalizer"] = {"type": "NFC"}
    document["pre_tokenizer"] = {
        "type": "Sequence",
        "pretokenizers": [split, document["pre_tokenizer"] | {"use_regex": False}],
    }
    (folder / "tokenizer.json").write_text(json.dumps(document))
    return TokenizersReference(folder / "tokenizer.json")


ON_THE_HUB = ["gpt2", "roberta-base", "smollm2", "bert-base-uncased", "t5-small", "xlm-roberta-base", "albert-base-v2"]
BUILDERS = {
    **{name: lambda _, name=name: TokenizersReference(hub_file(name)) for name in ON_THE_HUB},
    "t5-small by name": lambda _: by_name("t5-small"),
    "t5-small.model": lambda _: SentencePieceReference(hub_file("t5-small", "spiece.model")),
    "qwen-style": qwen_style,
    **{name: lambda _, name=name: openai(name) for name in ("r50k_base", "p50k_base", "cl100k_base", "o200k_base")},
    **{name: lambda _, name=name: meta(name) for name in ("llama3", "llama4")},
    **{
        name: lambda _, name=name: SentencePieceReference(data_path("vocabularies", name, "tokenizer.model"))
        for name in ("mistral-v1", "mistral-v3")
    },
    **{
        name: lambda _, name=name: TokenizersReference(data_path("vocabularies", name, "tokenizer.json"))
        for name in ("deepseek-v4", "gemma3")
    },
    "tekken": lambda _: TekkenReference(data_path("vocabularies", "tekken", "tekken.json")),
}


@cache
def corpus(name):
    return data_path("corpus", f"{name}.txt").read_bytes().decode()


def unless_it_panics(call, *arguments, **options):
    """None where a reference library gives up, and so has no answer to compare with."""
    try:
        return call(*arguments, **options)
    except BaseException as error:
        if type(error).__name__ != "PanicException":
            raise
        return None

"""Vocabularies with less common split patterns. All but Kimi's run on the automaton."""

import json
from base64 import b64encode
from pathlib import Path

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers
from tokenserve.engine.byte_level import unspell
from tokenserve.engine.patterns import known
from tokenserve.formats.gguf.header import Header

OVER_QWEN = {
    "kimi": known.KIMI,
    "unlisted": r" ?\p{Lu}?\p{Ll}+(?:'\p{Ll}{1,2})?| ?\p{L}+|\p{N}{1,4}| ?[^\s\p{L}\p{N}]{1,3}|\s+(?!\S)|\s",
}
NAMES = ("clip", "falcon", "deepseek-coder", *OVER_QWEN)
DEEPSEEK_CODER = (r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", "[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+")


def over_qwen(name: str, data: Path, scratch: Path) -> dict[str, str]:
    """Kimi's own vocabulary is not at hand, so Qwen3's stands in for it."""
    model = json.loads((data / "vocabularies" / "qwen3" / "tokenizer.json").read_bytes())["model"]
    merges = [tuple(merge.split(" ") if isinstance(merge, str) else merge) for merge in model["merges"]]
    ranks = scratch / "ranks.tiktoken"
    ranks.write_bytes(b"".join(b"%b %d\n" % (b64encode(unspell(token)), id) for token, id in model["vocab"].items()))
    files = _saved(models.BPE(model["vocab"], merges), [_split(OVER_QWEN[name])], scratch)
    return files | {"pattern": OVER_QWEN[name], "pattern_ranks": str(ranks)}


def deepseek_coder(data: Path, scratch: Path) -> dict[str, str]:
    """Its tokenizer.json, made again from the tokens and merges in llama.cpp's copy."""
    with (data / "vectors" / "llama.cpp" / "ggml-vocab-deepseek-coder.gguf").open("rb") as file:
        header = Header(file.read)
    ids = {token.decode(): id for id, token in enumerate(header.require("tokenizer.ggml.tokens", list))}
    merges = [tuple(merge.decode().split(" ")) for merge in header.require("tokenizer.ggml.merges", list)]
    splits = [*map(_split, DEEPSEEK_CODER), pre_tokenizers.Digits(individual_digits=True)]
    return _saved(models.BPE(ids, merges), splits, scratch)


def _split(pattern: str) -> pre_tokenizers.Split:
    return pre_tokenizers.Split(Regex(pattern), "isolated")


def _saved(model: models.BPE, splits: list[pre_tokenizers.PreTokenizer], scratch: Path) -> dict[str, str]:
    built = Tokenizer(model)
    built.pre_tokenizer = pre_tokenizers.Sequence([*splits, pre_tokenizers.ByteLevel(False, use_regex=False)])
    built.decoder = decoders.ByteLevel()
    built.save(path := str(scratch / "built.json"))
    return {"source": path, "json": path}

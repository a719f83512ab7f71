"""The vocabularies that are benchmarked, as the files that each library reads."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenserve.catalog import published
from tokenserve.catalog.sources import resolve
from tokenserve.errors import VocabularyUnavailable

from load import other_patterns

FAST_BPE = ["fastokens", "gigatoken", "tokenizers-1.0", "splintr"]
FAST_OTHERS = ["tokenizers-1.0", "splintr"]
# The reference comes first.
LIBRARIES: dict[str, Sequence[str]] = {
    "gpt2": ["tokenizers-0.23", "tiktoken", *FAST_BPE],
    "o200k_base": ["tiktoken", "fastokens", "gigatoken"],
    "deepseek-v4": ["tokenizers-0.23", *FAST_BPE],
    "bert-base-uncased": ["tokenizers-0.23", *FAST_OTHERS],
    "t5-small": ["tokenizers-0.23", *FAST_OTHERS],
    "xlm-roberta-base": ["tokenizers-0.23", *FAST_OTHERS],
    "mistral-v1": ["sentencepiece", *FAST_BPE],
    "gemma3": ["tokenizers-0.23", *FAST_BPE],
    "t5-small.model": ["sentencepiece"],
    **dict.fromkeys(("clip", "falcon", "deepseek-coder"), ("tokenizers-0.23", *FAST_BPE)),
    **dict.fromkeys(other_patterns.OVER_QWEN, ("tokenizers-0.23", "tiktoken", *FAST_BPE)),
}


def contests(
    names: list[str] | None, data: Path | None, scratch: Path
) -> Iterator[tuple[str, dict[str, str], list[str]]]:
    for name in names or LIBRARIES:
        try:
            yield name, _files(name, data, scratch), list(LIBRARIES[name])
        except VocabularyUnavailable as error:
            print(f"leaving out {name}: {error}", file=sys.stderr)


def _files(name: str, data: Path | None, scratch: Path) -> dict[str, str]:
    if name == "o200k_base":
        return {"source": name, "encoding": name, "ranks": str(resolve(name).fetch().path)}
    if entry := published.entries().get(name.removesuffix(".model")):
        kind, file = ("model", "spiece.model") if name.endswith(".model") else ("json", "tokenizer.json")
        path = hf_hub_download(str(entry.repository), file, revision=entry.revision)
        return {"source": path, kind: path, "encoding": name}
    if data is None:
        raise VocabularyUnavailable("it is looked for in TOKENSERVE_TEST_DATA/vocabularies")
    if name == "deepseek-coder":
        return other_patterns.deepseek_coder(data, scratch)
    if name in other_patterns.OVER_QWEN:
        return other_patterns.over_qwen(name, data, scratch)
    if name == "mistral-v1":
        path = str(data / "vocabularies" / name / "tokenizer.model")
        return {"source": path, "model": path, "json": _converted(path, scratch)}
    return dict.fromkeys(("source", "json"), str(data / "vocabularies" / name / "tokenizer.json"))


def _converted(model: str, scratch: Path) -> str:
    """A BPE .model as a tokenizer.json with the same ids, for the libraries that read only that."""
    from sentencepiece import SentencePieceProcessor
    from tokenizers import Tokenizer, decoders, models, normalizers

    pieces = SentencePieceProcessor(model)
    ids = {pieces.id_to_piece(id): id for id in range(len(pieces))}
    by_score = sorted(ids, key=lambda piece: -pieces.get_score(ids[piece]))
    merges = [(p[:cut], p[cut:]) for p in by_score for cut in range(1, len(p)) if p[:cut] in ids and p[cut:] in ids]
    built = Tokenizer(models.BPE(ids, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    built.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    built.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    )
    built.save(path := str(scratch / "converted.json"))
    return path

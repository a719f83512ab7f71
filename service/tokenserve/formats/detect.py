"""Reads a vocabulary file, told by its content, or a model folder as a whole."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tokenserve.errors import InvalidVocabulary
from tokenserve.formats import loaders, ranks, renderers
from tokenserve.formats.auto_tokenizer.table import table
from tokenserve.formats.context_length import MISTRAL_FILE, mistral_length
from tokenserve.formats.fields import get_optional
from tokenserve.formats.file_set import Candidate, FileSet, blaming, peek_at_object
from tokenserve.formats.gguf.header import MAGIC
from tokenserve.formats.gguf.loader import model_among, read_gguf
from tokenserve.formats.model_files import ModelFiles, ReadOptions, varied
from tokenserve.formats.sentencepiece_proto import looks_like_sentencepiece

# In the order that a folder's files are preferred.
VOCABULARY_FILES = (
    "tokenizer.json", "tekken.json", "vocab.txt", "vocab.json", "tokenizer.model", "spiece.model",
    "sentencepiece.bpe.model", "tiktoken.model",
)  # fmt: skip
OTHER_FILES = ("*.model", "*.tiktoken", "tokenizer.model.v*")


class Format(NamedTuple):
    matches: Callable[[Candidate], object]
    read: Callable[[Candidate], ModelFiles]


# A file is in the first of these that it matches. Those that need less of it come first.
FORMATS = (
    Format(lambda file: file.head.startswith(MAGIC), read_gguf),
    Format(lambda file: looks_like_sentencepiece(file.data), loaders.read_sentencepiece_model),
    Format(lambda file: file.text.startswith("version https://git-lfs"), loaders.refuse_lfs_pointer),
    Format(lambda file: ranks.RANK_LINES.match(file.text), loaders.read_ranks),
    Format(lambda file: file.has_object("model"), loaders.read_tokenizer_json),
    Format(lambda file: file.has_object("config"), loaders.read_tekken),
    Format(lambda file: file.document is not None, loaders.read_vocab_json),
    Format(lambda file: file.text.startswith("#version") or file.path.name.endswith("merges.txt"), loaders.read_merges),
    Format(lambda file: True, loaders.read_vocab_txt),
)


def read(path: Path, options: ReadOptions | None = None) -> ModelFiles:
    files = FileSet(options or ReadOptions())
    with blaming(path):
        model = _read_folder(path, files) if path.is_dir() else _read_file(Candidate(path, files, in_folder=False))
    if model.pipeline.truncation_side == "left":  # It decides which ids a text keeps, whichever file it came from.
        model = replace(model, fingerprint=varied(model.fingerprint, "truncated on the left"))
    return replace(model, paths=tuple(files.paths))


def holds_vocabulary(folder: Path) -> bool:
    """GGUF files do not count, since an adapter's folder may have one with no tokenizer."""
    return bool(_vocabularies_in(folder))


def versioned_file_in(folder: Path) -> str | None:
    """A folder may have a tokenizer.json for each version of transformers, of which the last that applies is used."""
    tokenizer_config = peek_at_object(path) if (path := folder / "tokenizer_config.json").exists() else {}
    chosen, pinned = None, _numbers(table()["transformers"]) if "fast_tokenizer_files" in tokenizer_config else []
    for name in sorted(get_optional(tokenizer_config, "fast_tokenizer_files", list) or ()):
        if re.fullmatch(r"tokenizer\.[\d.]+\.json", name):
            if _numbers(name) > pinned:
                break
            chosen = name
    return chosen


def _numbers(version: str) -> list[int]:
    return [*map(int, re.findall(r"\d+", version))]


def _read_file(file: Candidate) -> ModelFiles:
    with blaming(file.path):
        return next(format for format in FORMATS if format.matches(file)).read(file)


def _read_folder(folder: Path, files: FileSet) -> ModelFiles:
    if name := renderers.mistral_vocabulary(files.options.listing or [path.name for path in folder.iterdir()]):
        return _read_mistrals_own(folder / name, files)
    versioned = versioned_file_in(folder)
    if not (found := [folder / versioned] if versioned else _vocabularies_in(folder) or _gguf_in(folder)):
        raise InvalidVocabulary(f"the folder has no vocabulary; it needs {loaders.KNOWN_FILES}")
    if renderers.VERSIONED_NAME.fullmatch(found[0].name):
        return _read_mistrals_own(found[0], files)
    files.digest.update(b"folder")
    return _read_file(Candidate(found[0], files, in_folder=True))


def _vocabularies_in(folder: Path) -> list[Path]:
    found = [folder / name for name in VOCABULARY_FILES if (folder / name).exists()]
    return found or sorted(path for pattern in OTHER_FILES for path in folder.glob(pattern))


def _gguf_in(folder: Path) -> list[Path]:
    name = model_among(path.name for path in folder.iterdir())
    return [folder / name] if name else []


def _read_mistrals_own(vocabulary: Path, files: FileSet) -> ModelFiles:
    """Mistral's own library reads the vocabulary on its own terms, so the config files give only the limit."""
    model = _read_file(Candidate(vocabulary, files, in_folder=False))
    model = loaders.padded_as_mistrals(model)
    settings = files.optional_object(vocabulary.with_name(MISTRAL_FILE))
    limit = mistral_length(
        settings, files.sentence_config(vocabulary).max_seq_length() or files.config(vocabulary).limit()
    )
    return replace(model, max_model_len=limit.tokens, max_model_len_source=limit.source) if limit else model

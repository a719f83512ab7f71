"""The table of file formats. Reads a vocabulary file, told by its content, or a model folder as a whole."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, NoReturn

from tokenserve.errors import InvalidVocabulary
from tokenserve.formats import disk, kimi, mistral, ranks, sentencepiece, token_lists
from tokenserve.formats.auto_tokenizer.table import table
from tokenserve.formats.context_length import MISTRAL_FILE, mistral_length
from tokenserve.formats.fields import get_optional
from tokenserve.formats.file_set import FileSet, VocabularyFile, errors_naming, peek_at_object
from tokenserve.formats.generation_config import read_sampling_defaults
from tokenserve.formats.gguf import loader as gguf
from tokenserve.formats.gguf.header import MAGIC
from tokenserve.formats.image_settings import (
    CONFIG_FILE,
    PROCESSOR_FILES,
    has_vision,
    read_image_settings,
    with_mistrals_params,
)
from tokenserve.formats.model_files import ModelFiles, ReadOptions, variant_fingerprint
from tokenserve.formats.sentencepiece_proto import looks_like_sentencepiece
from tokenserve.formats.tokenizer_json import loader as tokenizer_json


class FileFormat(NamedTuple):
    title: str  # For errors that list the formats. A row that adds nothing to that list has none.
    matches: Callable[[VocabularyFile], object]
    load: Callable[[VocabularyFile], ModelFiles | None]  # None if the file is not of this format after all.
    # What such a file is called in a folder. A pattern with * counts only if no file has an exact name.
    names: tuple[str, ...] = ()
    preference: int = 0  # Of a folder's files with exact names, the one with the lowest is read.


def _refuse_lfs_pointer(file: VocabularyFile) -> NoReturn:
    raise InvalidVocabulary("it is a Git LFS pointer, not the file itself", remedy="run `git lfs pull`")


def _refuse_json(file: VocabularyFile) -> NoReturn:
    raise InvalidVocabulary("this JSON is not a vocabulary", remedy=f"give the model's folder, or {KNOWN_FILES}")


# A file is in the first of these that it matches. Those that need less of it come first.
FILE_FORMATS = (
    FileFormat("a GGUF file", lambda file: file.head.startswith(MAGIC), gguf.load),
    FileFormat(
        "a SentencePiece model",
        lambda file: looks_like_sentencepiece(file.data),
        sentencepiece.load,
        ("tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "*.model", "tokenizer.model.v*"),
        preference=5,
    ),
    FileFormat("", lambda file: file.text.startswith("version https://git-lfs"), _refuse_lfs_pointer),
    FileFormat("", kimi.matches, kimi.load, (kimi.FILE_NAME,), 6),
    FileFormat("a rank file", ranks.matches, ranks.load, ("*.tiktoken",)),
    FileFormat("tokenizer.json", lambda file: file.has_object("model"), tokenizer_json.load, ("tokenizer.json",), 1),
    FileFormat("tekken.json", lambda file: file.has_object("config"), mistral.load_tekken, ("tekken.json",), 2),
    FileFormat(
        "vocab.json with merges.txt", token_lists.is_vocab_json, token_lists.load_vocab_json, ("vocab.json",), 4
    ),
    FileFormat("", lambda file: file.document is not None, _refuse_json),
    FileFormat("", token_lists.is_merges, token_lists.load_merges),
    FileFormat("vocab.txt", lambda file: True, token_lists.load_vocab_txt, ("vocab.txt",), 3),
)
KNOWN_FILES = "one of these: " + ", ".join(row.title for row in FILE_FORMATS if row.title)
FILE_NAMES = [name for row in sorted(FILE_FORMATS, key=lambda row: row.preference) for name in row.names]
VOCABULARY_FILES = tuple(name for name in FILE_NAMES if "*" not in name)
FILE_ENDINGS = (".gguf", *{Path(name).suffix for name in FILE_NAMES if not name.endswith("*")})


def read(path: Path, options: ReadOptions | None = None) -> ModelFiles:
    files = FileSet(options or ReadOptions())
    with errors_naming(path):
        is_folder = disk.is_folder(path)
        model = _read_folder(path, files) if is_folder else _read_file(VocabularyFile(path, files, in_folder=False))
    if model.pipeline.truncation_side == "left":  # It decides which ids a text keeps, whichever file it came from.
        model = replace(model, fingerprint=variant_fingerprint(model.fingerprint, "truncated on the left"))
    if is_folder:
        model = replace(model, sampling_defaults=read_sampling_defaults(path, files))
    return replace(model, paths=tuple(files.paths))


def holds_vocabulary(folder: Path) -> bool:
    """GGUF files do not count, since an adapter's folder may have one with no tokenizer."""
    return bool(_vocabularies_in(folder))


def has_vision_in(folder: Path) -> bool:
    return disk.exists(path := folder / CONFIG_FILE) and has_vision(peek_at_object(path))


def versioned_file_in(folder: Path) -> str | None:
    """A folder may have a tokenizer.json for each version of transformers, of which the last that applies is used."""
    tokenizer_config = peek_at_object(path) if disk.exists(path := folder / "tokenizer_config.json") else {}
    chosen, pinned = None, _numbers(table()["transformers"]) if "fast_tokenizer_files" in tokenizer_config else []
    for name in sorted(get_optional(tokenizer_config, "fast_tokenizer_files", list) or ()):
        if re.fullmatch(r"tokenizer\.[\d.]+\.json", name):
            if _numbers(name) > pinned:
                break
            chosen = name
    return chosen


def _numbers(version: str) -> list[int]:
    return [*map(int, re.findall(r"\d+", version))]


def _read_file(file: VocabularyFile) -> ModelFiles:
    with errors_naming(file.path):
        for row in FILE_FORMATS:
            if row.matches(file) and (model := row.load(file)):
                return model
        raise InvalidVocabulary("it is not a vocabulary in a known format", remedy=f"give {KNOWN_FILES}")


def _read_folder(folder: Path, files: FileSet) -> ModelFiles:
    if name := mistral.mistral_vocabulary(files.options.listing or disk.names_in(folder)):
        return _read_mistrals_own(folder / name, files)
    versioned = versioned_file_in(folder)
    if not (found := [folder / versioned] if versioned else _vocabularies_in(folder) or _gguf_in(folder)):
        raise InvalidVocabulary(f"the folder has no vocabulary; it needs {KNOWN_FILES}")
    if mistral.VERSIONED_NAME.fullmatch(found[0].name):
        return _read_mistrals_own(found[0], files)
    files.digest.update(b"folder")
    model = _read_file(VocabularyFile(found[0], files, in_folder=True))
    return model if model.file_format == "gguf" else _with_image_settings(model, folder, files)


def _with_image_settings(model: ModelFiles, folder: Path, files: FileSet) -> ModelFiles:
    """These files are read apart from the others, so that they are not in the fingerprint of a text's ids."""
    apart = FileSet(files.options)
    images = read_image_settings(lambda name: apart.optional_object(folder / name), files.options.may_lack_processor)
    files.paths += [path for path in apart.paths if path.name in PROCESSOR_FILES]
    return replace(model, images=images)


def _vocabularies_in(folder: Path) -> list[Path]:
    found = [folder / name for name in VOCABULARY_FILES if disk.exists(folder / name)]
    return found or sorted(path for pattern in FILE_NAMES if "*" in pattern for path in disk.glob(folder, pattern))


def _gguf_in(folder: Path) -> list[Path]:
    name = gguf.model_among(disk.names_in(folder))
    return [folder / name] if name else []


def _read_mistrals_own(vocabulary: Path, files: FileSet) -> ModelFiles:
    """Mistral's own library reads the vocabulary on its own terms, so the config files give only the limit."""
    model = _read_file(VocabularyFile(vocabulary, files, in_folder=False))
    model = mistral.with_mistrals_padding(model)
    settings = files.optional_object(vocabulary.with_name(MISTRAL_FILE))
    of_config = files.sentence_config(vocabulary).max_seq_length() or files.config(vocabulary).limit()
    images = with_mistrals_params(model.images, settings)
    return replace(model, limit=mistral_length(settings, of_config) or model.limit, images=images)

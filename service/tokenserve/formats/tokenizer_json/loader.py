"""A tokenizer.json on its own, or in a folder whose config may have transformers rebuild it."""

from dataclasses import replace
from functools import partial
from typing import Any

from tokenserve.engine.pipeline import Pipeline, Unigram
from tokenserve.errors import UnsupportedVocabulary
from tokenserve.formats.auto_tokenizer.table import AS_WRITTEN, is_read_as_written, is_removed
from tokenserve.formats.fields import get_optional
from tokenserve.formats.file_set import VocabularyFile
from tokenserve.formats.model_config import ModelConfig
from tokenserve.formats.model_files import ModelFiles
from tokenserve.formats.tokenizer_json.pipeline import (
    read_tokenizer_json,
    rescored,
    with_scores_as_tokenizers_reads_them,
)


def load(file: VocabularyFile) -> ModelFiles:
    assert file.document
    document = file.document
    if not (config := file.folder_config(_has_byte_level(document.get("pre_tokenizer")))):
        return file.describe("tokenizer.json", _as_tokenizers_reads(file), "tokenizers")
    follows = _settle_class(file, config)
    if isinstance(padding := document.get("padding"), dict):
        config.default_to(pad_token=get_optional(padding, "pad_token", str))
    is_rebuilt = bool(config.entry and not config.entry["keeps_file"])
    written = read_tokenizer_json(document) if is_rebuilt else _as_tokenizers_reads(file)
    pipeline = config.apply(written, document)
    is_changed = (pipeline.normalizers, pipeline.splitters) != (written.normalizers, written.splitters)
    # Stored fingerprints of such folders stand for the ids of the file as it is written.
    if is_changed and is_removed(config.declared_class):
        file.files.digest.update(config.class_name.encode())
    model = file.describe("tokenizer.json", pipeline, follows, config)
    if is_rebuilt and isinstance(written.model, Unigram):
        return replace(model, as_written=partial(rescored, written))
    return model if model.pipeline == written else replace(model, as_written=partial(replace, written))


def _has_byte_level(splitter: Any) -> bool:
    if not isinstance(splitter, dict):
        return False
    return splitter.get("type") == "ByteLevel" or any(map(_has_byte_level, splitter.get("pretokenizers") or ()))


def _as_tokenizers_reads(file: VocabularyFile) -> Pipeline:
    document = with_scores_as_tokenizers_reads_them(file.text, file.document or {})
    return read_tokenizer_json(document)


def _settle_class(file: VocabularyFile, config: ModelConfig) -> str:
    """Refuses a class that cannot be matched, and says what the model then follows."""
    if file.files.options.file_wins:
        config.defer_to_file()
        return "tokenizers"
    if config.remote_class:
        if config.entry is None:
            config.use_class(AS_WRITTEN)
        return file.files.settle_remote_code(config)
    if config.class_name != AS_WRITTEN and is_read_as_written(file.files.options.repository):
        config.use_class(AS_WRITTEN)
        file.files.digest.update(b"as written")
    if config.class_name != AS_WRITTEN and config.entry is None:
        cause = f"its config calls for transformers' {config.class_name}, whose ids or text tokenserve cannot match"
        raise UnsupportedVocabulary(cause, remedy=f"to get the ids of tokenizers, load {file.path} itself")
    return file.files.settle_remote_code(config)

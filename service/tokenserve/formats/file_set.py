"""The files that one vocabulary is read from, and their fingerprint."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from tokenserve.base.plaintext import decode_vocabulary
from tokenserve.engine.pipeline import Pipeline
from tokenserve.errors import InvalidVocabulary, UnreadableText, VocabularyError
from tokenserve.formats import disk
from tokenserve.formats.auto_tokenizer.remote_code import tei_end_token
from tokenserve.formats.chat_templates import read_chat_templates
from tokenserve.formats.fields import Json, parse_json
from tokenserve.formats.image_settings import PROCESSOR_FILE, has_vision
from tokenserve.formats.model_config import ModelConfig
from tokenserve.formats.model_files import (
    ChatFormatSpec,
    ForTei,
    ForVllm,
    ModelFiles,
    ReadOptions,
    variant_fingerprint,
    with_config_names,
)
from tokenserve.formats.pooling import MODULES_FILE, is_pooling
from tokenserve.formats.sentence_config import END_ARGUMENTS, SentenceConfig

MAX_FILE_BYTES = 256 << 20
HEAD_BYTES = 16
FINGERPRINTED_OPTIONS = ("encoding", "pattern", "special_tokens", "lowercase", "file_wins")


@contextmanager
def errors_naming(path: Path) -> Iterator[None]:
    """Makes whatever a damaged file causes an error that names it."""
    try:
        yield
    except VocabularyError as error:
        if error.param:
            raise
        error.param = str(path)
        raise error.prefixed(f"{path}: ") from None
    except OSError as error:
        raise InvalidVocabulary(f"{path}: {error.strerror or error}", param=str(path)) from None
    except UnreadableText:
        cause = f"{path}: it is not UTF-8 text, a SentencePiece model or a GGUF file"
        raise InvalidVocabulary(cause, param=str(path)) from None
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise InvalidVocabulary(f"{path}: it is damaged ({str(error)[:200]})", param=str(path)) from None


class FileSet:
    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        # Pickles hold fingerprints, so the form of this text is fixed.
        given = ", ".join(f"{name}={getattr(options, name)!r}" for name in FINGERPRINTED_OPTIONS)
        self.digest = hashlib.sha256(f"ReadOptions({given})".encode())
        self.paths: list[Path] = []

    def note(self, path: Path, data: bytes) -> None:
        self.paths.append(path)
        self.digest.update(hashlib.sha256(data).digest())

    def read_bytes(self, path: Path) -> bytes:
        if (data := disk.read_bytes(path, MAX_FILE_BYTES)) is None:
            raise InvalidVocabulary(f"a vocabulary is an ordinary file of at most {MAX_FILE_BYTES:,} bytes")
        self.note(path, data)
        return data

    def read_text(self, path: Path) -> str:
        with errors_naming(path):
            return decode_vocabulary(self.read_bytes(path))

    def read_object(self, path: Path) -> Json:
        with errors_naming(path):
            if not isinstance(document := parse_json(self.read_text(path)), dict):
                raise InvalidVocabulary("it should hold a JSON object")
            return document

    def optional_object(self, path: Path) -> Json:
        return self.read_object(path) if disk.exists(path) else {}

    def optional_json(self, path: Path) -> object:
        with errors_naming(path):
            return parse_json(self.read_text(path)) if disk.exists(path) else None

    def sentence_config(self, beside: Path) -> SentenceConfig:
        return SentenceConfig(lambda name: self.optional_object(beside.with_name(name)))

    def config(self, beside: Path, is_byte_level: bool = False) -> ModelConfig:
        return ModelConfig(lambda name: self.optional_object(beside.with_name(name)), is_byte_level)

    def settle_remote_code(self, config: ModelConfig) -> str:
        """Settles what becomes of the folder's own code, and says what the model then follows."""
        if not config.remote_class:
            return f"transformers' {config.class_name}"
        if self.options.transformers_only:
            return f"transformers' {config.class_name}, without the folder's own code"
        config.follow_remote_code()
        self.digest.update(b"own code")
        return f"the folder's own {config.remote_class}"


def peek_at_object(path: Path) -> Json:
    """A JSON file that only leads to the vocabulary, and so is no part of any fingerprint."""
    return FileSet(ReadOptions()).read_object(path)


def _processor_config(folder: Path) -> Json:
    """If it is damaged, the model refuses images and still serves text."""
    try:
        return peek_at_object(path) if disk.exists(path := folder / PROCESSOR_FILE) else {}
    except VocabularyError:
        return {}


class VocabularyFile:
    """A file that may be a vocabulary. Only as much of it is read as it takes to tell its format."""

    def __init__(self, path: Path, files: FileSet, in_folder: bool) -> None:
        self.path, self.files, self.in_folder = path, files, in_folder

    @cached_property
    def head(self) -> bytes:
        if disk.exists(self.path) and not disk.is_file(self.path):
            return b""  # Opening a pipe could wait for ever.
        with disk.reading(self.path) as read:
            return read(HEAD_BYTES)

    @cached_property
    def data(self) -> bytes:
        return self.files.read_bytes(self.path)

    @cached_property
    def text(self) -> str:
        return decode_vocabulary(self.data)

    @cached_property
    def document(self) -> Json | None:
        return parse_json(self.text) if self.text.lstrip()[:1] == "{" else None

    def has_object(self, key: str) -> bool:
        return isinstance((self.document or {}).get(key), dict)

    def folder_config(self, is_byte_level: bool = False) -> ModelConfig | None:
        """A file that is given alone is read on its own terms."""
        return self.files.config(self.path, is_byte_level) if self.in_folder else None

    def describe(
        self, file_format: str, pipeline: Pipeline, follows: str, config: ModelConfig | None = None
    ) -> ModelFiles:
        chat_format = ChatFormatSpec("harmony" if self.files.options.encoding == "o200k_harmony" else "jinja")
        # The files that are read from here on are in the fingerprint only by what they change in a text's ids.
        fingerprint = with_config_names(self.files.digest.hexdigest(), self.files.paths, self.path)
        files = ModelFiles(pipeline, file_format, self.path, fingerprint, chat_format=chat_format, follows=follows)
        if not config:
            return files
        sentence, settings = self.files.sentence_config(self.path), config.settings()
        processor = _processor_config(self.path.parent) if has_vision(config.config_json) else None
        files = replace(
            files,
            pipeline=config.with_padding(pipeline),
            limit=sentence.max_seq_length() or config.limit(),
            config=settings,
            chat_templates=read_chat_templates(self.path.parent, settings, self.files.read_text, processor),
            chat_format=config.chat_format(),
            is_pooling=is_pooling(config.config_json, self.files.optional_json(self.path.with_name(MODULES_FILE))),
            for_tei=ForTei(sentence.prompts, tei_end_token(config.config_json)),
        )
        return files if self.files.options.transformers_only else _with_sentence_config(files, sentence, config)


def _with_sentence_config(files: ModelFiles, sentence: SentenceConfig, config: ModelConfig) -> ModelFiles:
    sentence.check_supported(dict(files.config))
    pipeline = sentence.apply(files.pipeline)
    if ends := {key: value for key, value in sentence.load_arguments.items() if key in END_ARGUMENTS}:
        pipeline = replace(pipeline, post_processor=config.asked_ends(pipeline, ends))
    limit = sentence.limit(dict(files.config), config.limit())
    changed = replace(files, pipeline=pipeline, limit=limit)
    if pipeline != files.pipeline:
        # Users have stored these fingerprints, so the text that goes into them cannot follow the class's name.
        ends_added = repr(pipeline.post_processor).replace("PostProcessor", "Template", 1)
        difference = f"{pipeline.normalizers != files.pipeline.normalizers} {ends_added}"
        follows = f"{files.follows}, with sentence-transformers' settings"
        changed = replace(changed, fingerprint=variant_fingerprint(files.fingerprint, difference), follows=follows)
    elif (limit and limit.tokens) == (files.limit and files.limit.tokens):
        return changed
    return replace(changed, for_vllm=ForVllm(files.pipeline, files.fingerprint, files.limit))

"""Reads a vocabulary file, told by its content, or a model folder as a whole."""

import hashlib
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from tokenserve.engine import Merges
from tokenserve.engine.pipeline import Bpe, Pipeline, Unigram
from tokenserve.errors import InvalidVocabulary, UnreadableText, UnsupportedVocabulary, VocabularyError
from tokenserve.formats import ranks, renderers, token_lists, tokenizer_json
from tokenserve.formats.chat_templates import read_chat_templates
from tokenserve.formats.context_length import MISTRAL_FILE, mistral_length
from tokenserve.formats.fields import Json, parse_json
from tokenserve.formats.model_config import ModelConfig
from tokenserve.formats.model_files import ModelFiles, ReadOptions, Renderer
from tokenserve.formats.sentencepiece import Pieces, read_sentencepiece
from tokenserve.formats.sentencepiece_proto import CONTROL, USER_DEFINED, looks_like_sentencepiece, parse_model
from tokenserve.plaintext import decode_text

MAX_FILE_BYTES = 256 << 20
# In the order that a folder's files are preferred.
VOCABULARY_FILES = (
    "tokenizer.json", "tekken.json", "vocab.txt", "vocab.json", "tokenizer.model", "spiece.model",
    "sentencepiece.bpe.model",
)  # fmt: skip
PARTNERS = (("vocab.json", "merges.txt"), ("encoder.json", "vocab.bpe"))
FORMATS = "tokenizer.json, a rank file, a SentencePiece model, tekken.json, vocab.txt, or vocab.json with merges.txt"


def read(path: Path, options: ReadOptions | None = None) -> ModelFiles:
    reader = _Reader(options or ReadOptions())
    with blaming(path):
        files = reader.folder(path) if path.is_dir() else reader.file(path)
    return replace(files, paths=tuple(reader.paths))


@contextmanager
def blaming(path: Path) -> Iterator[None]:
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
        raise InvalidVocabulary(f"{path}: it is not UTF-8 text or a SentencePiece model", param=str(path)) from None
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise InvalidVocabulary(f"{path}: it is damaged ({str(error)[:200]})", param=str(path)) from None


class _Reader:
    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._digest = hashlib.sha256(repr(options).encode())
        self.paths: list[Path] = []

    def folder(self, folder: Path) -> ModelFiles:
        if name := renderers.mistral_vocabulary(self._options.listing or [path.name for path in folder.iterdir()]):
            return self._mistral_folder(folder / name)
        candidates = [folder / name for name in VOCABULARY_FILES if (folder / name).exists()]
        candidates = candidates or sorted([*folder.glob("*.model"), *folder.glob("*.tiktoken")])
        if not candidates:
            raise InvalidVocabulary(f"the folder has no vocabulary; it needs {FORMATS}")
        self._digest.update(b"folder")
        return self.file(candidates[0], in_folder=True)

    def _mistral_folder(self, vocabulary: Path) -> ModelFiles:
        """Mistral's own library reads the vocabulary on its own terms, so the config files give only the limit."""
        files = self.file(vocabulary)
        settings = self._optional_object(vocabulary.with_name(MISTRAL_FILE))
        limit = mistral_length(settings, self._config(vocabulary).limit())
        return replace(files, max_model_len=limit.tokens, max_model_len_source=limit.source) if limit else files

    def file(self, path: Path, in_folder: bool = False) -> ModelFiles:
        with blaming(path):
            data = self._bytes(path)
            if looks_like_sentencepiece(data):
                return self._sentencepiece(path, data, in_folder)
            text = decode_text(data)
            if text.startswith("version https://git-lfs"):
                raise InvalidVocabulary("it is a Git LFS pointer, not the file itself", remedy="run `git lfs pull`")
            if ranks.RANK_LINES.match(text):
                return self._describe(
                    path, "tiktoken", ranks.read_rank_file(text, self._options), self._folder_config(path, in_folder)
                )
            if text.lstrip()[:1] == "{":
                return self._json(path, text, in_folder)
            if text.startswith("#version") or path.name.endswith("merges.txt"):
                return self._vocab_and_merges(path, self._object(_partner(path)), text)
            return self._vocab_txt(path, text)

    def _json(self, path: Path, text: str, in_folder: bool) -> ModelFiles:
        document = parse_json(text)
        if isinstance(document.get("model"), dict):
            return self._tokenizer_json(path, text, document, self._folder_config(path, in_folder))
        if isinstance(document.get("config"), dict):
            files = self._describe(path, "tekken", ranks.read_tekken(document), self._folder_config(path, in_folder))
            return files if in_folder else replace(files, renderer=renderers.tekken_renderer(document))
        if document and all(type(id) is int for id in document.values()):
            return self._vocab_and_merges(path, document, self._text(_partner(path)))
        raise InvalidVocabulary("this JSON is not a vocabulary", remedy=f"give the model's folder, or {FORMATS}")

    def _tokenizer_json(self, path: Path, text: str, document: Json, config: ModelConfig | None) -> ModelFiles:
        if config and self._options.file_wins:
            config.defer_to_file()
        is_rebuilt = bool(config and config.family)
        if not is_rebuilt:
            document = tokenizer_json.with_scores_as_tokenizers_reads_them(text, document)
        written = tokenizer_json.read_tokenizer_json(document)
        files = self._describe(path, "tokenizer.json", config.apply(written, True) if config else written, config)
        if is_rebuilt and isinstance(written.model, Unigram):
            return replace(files, as_written=partial(tokenizer_json.rescored, written))
        return files if files.pipeline == written else replace(files, as_written=lambda: written)

    def _vocab_txt(self, path: Path, text: str) -> ModelFiles:
        config = self._config(path)
        settings = config.settings()
        unknown = str(settings.get("unk_token") or "[UNK]")
        if unknown not in text:
            raise InvalidVocabulary(f"it is not a vocabulary in a known format: {FORMATS}")
        lowercase = self._options.lowercase
        pipeline = token_lists.read_vocab_txt(
            text, settings.get("do_lower_case") if lowercase is None else lowercase, unknown
        )
        described = self._completed(path, "vocab.txt", pipeline, config)
        if lowercase is None:
            return described
        return replace(described, pipeline=replace(described.pipeline, normalizers=pipeline.normalizers))

    def _vocab_and_merges(self, path: Path, ids: Json, merges: str) -> ModelFiles:
        pipeline = token_lists.read_vocab_and_merges(ids, merges, self._options.pattern)
        if self._options.pattern:
            return self._describe(path, "vocab.json", pipeline, None)
        return self._completed(path, "vocab.json", pipeline, self._config(path))

    def _completed(self, path: Path, format: str, pipeline: Pipeline, config: ModelConfig) -> ModelFiles:
        """A list of tokens does not say how text is prepared, so the config beside it always counts."""
        if config.family:
            return self._describe(path, format, config.apply(pipeline, False), config)
        if config.declared_class or config.model_type:
            raise UnsupportedVocabulary(
                f"its config is for {config.declared_class or config.model_type}, whose rules only a tokenizer.json "
                "holds",
                remedy=f"load that, or move {path.name} away from the config to read it on its own terms",
            )
        return self._describe(path, format, pipeline, config)

    def _sentencepiece(self, path: Path, data: bytes, in_folder: bool) -> ModelFiles:
        proto = parse_model(data)
        config = self._folder_config(path, in_folder)
        if config and config.family in ("Llama", "Gemma"):
            return self._describe(path, "sentencepiece", _converted(Pieces(proto), config), config)
        if config and (config.present or path.name == "sentencepiece.bpe.model"):
            raise UnsupportedVocabulary(
                "without a tokenizer.json, this folder's ids cannot be matched to transformers'",
                remedy=f"to get sentencepiece's own ids, load {path} itself",
                param=str(path),
            )
        files = self._describe(path, "sentencepiece", read_sentencepiece(proto), None)
        return replace(files, renderer=renderers.sentencepiece_renderer(path.name))

    def _describe(self, path: Path, format: str, pipeline: Pipeline, config: ModelConfig | None) -> ModelFiles:
        renderer = Renderer("harmony" if self._options.encoding == "o200k_harmony" else "jinja")
        # The files that are read from here on have no say in a text's ids, so they are not in the fingerprint.
        described = ModelFiles(pipeline, format, path, self._digest.hexdigest(), renderer=renderer)
        if not config:
            return described
        limit, source = config.limit() or (None, None)
        settings = config.settings()
        return replace(
            described,
            max_model_len=limit,
            max_model_len_source=source,
            config=settings,
            chat_templates=read_chat_templates(path.parent, settings, self._text),
            renderer=config.renderer(),
        )

    def _folder_config(self, beside: Path, in_folder: bool) -> ModelConfig | None:
        """A file that is given alone is read on its own terms."""
        return self._config(beside) if in_folder else None

    def _config(self, beside: Path) -> ModelConfig:
        return ModelConfig(lambda name: self._optional_object(beside.with_name(name)))

    def _optional_object(self, path: Path) -> Json:
        return self._object(path) if path.exists() else {}

    def _object(self, path: Path) -> Json:
        with blaming(path):
            if not isinstance(document := parse_json(self._text(path)), dict):
                raise InvalidVocabulary("it should hold a JSON object")
            return document

    def _text(self, path: Path) -> str:
        with blaming(path):
            return decode_text(self._bytes(path))

    def _bytes(self, path: Path) -> bytes:
        if path.stat().st_size > MAX_FILE_BYTES or not path.is_file():
            raise InvalidVocabulary(f"a vocabulary is an ordinary file of at most {MAX_FILE_BYTES:,} bytes")
        data = path.read_bytes()
        self.paths.append(path)
        self._digest.update(hashlib.sha256(data).digest())
        return data


def _partner(path: Path) -> Path:
    for pair in PARTNERS:
        for own, other in (pair, pair[::-1]):
            if path.name.endswith(own) and (found := path.with_name(path.name.removesuffix(own) + other)).exists():
                return found
    wanted = "vocab.json" if path.suffix != ".json" else "merges.txt"
    if not path.with_name(wanted).exists():
        raise InvalidVocabulary(f"it needs a {wanted} beside it")
    return path.with_name(wanted)


def _converted(pieces: Pieces, config: ModelConfig) -> Pipeline:
    """A BPE .model as transformers converts it: merges go by id, not score, and reserved pieces are added tokens."""
    ids = {text: id for id, text in enumerate(pieces.texts)}
    triples = array("I")
    for text, id in ids.items():
        for cut in range(1, len(text)):
            if text[:cut] in ids and text[cut:] in ids:
                triples.extend((ids[text[:cut]], ids[text[cut:]], id))
    config.reserve((pieces.texts[id], pieces.types[id] == CONTROL) for id in pieces.ids_of(CONTROL, USER_DEFINED))
    return config.apply(Pipeline(Bpe(pieces.vocabulary, Merges.listed(len(ids), triples))), False)

"""For each format, how its file and the config files beside it combine into a model."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from tokenserve.engine.pipeline import Pipeline, Unigram
from tokenserve.errors import InvalidVocabulary, UnsupportedVocabulary
from tokenserve.formats import kimi, ranks, renderers, token_lists, tokenizer_json
from tokenserve.formats.auto_tokenizer import converting
from tokenserve.formats.auto_tokenizer.table import AS_WRITTEN, is_read_as_written, is_removed
from tokenserve.formats.fields import Json, get, get_optional
from tokenserve.formats.file_set import Candidate
from tokenserve.formats.model_config import ModelConfig
from tokenserve.formats.model_files import ModelFiles
from tokenserve.formats.padding import BASE_SETTINGS, with_padding_settings
from tokenserve.formats.sentencepiece import Pieces, read_sentencepiece
from tokenserve.formats.sentencepiece_proto import BPE, CONTROL, UNIGRAM, USER_DEFINED, parse_model

PARTNERS = (("vocab.json", "merges.txt"), ("encoder.json", "vocab.bpe"))
KNOWN_FILES = (
    "tokenizer.json, a GGUF file, a rank file, a SentencePiece model, tekken.json, vocab.txt, "
    "or vocab.json with merges.txt"
)
CONVERTED_BPE_CLASSES = ("LlamaTokenizer", "CodeLlamaTokenizer", "GemmaTokenizer")


def refuse_lfs_pointer(file: Candidate) -> NoReturn:
    raise InvalidVocabulary("it is a Git LFS pointer, not the file itself", remedy="run `git lfs pull`")


def read_ranks(file: Candidate) -> ModelFiles:
    options, config = file.files.options, file.folder_config()
    may_be_kimis = options.pattern is None and options.encoding is None and file.path.name == kimi.FILE_NAME
    if may_be_kimis and kimi.is_kimi(beside := config or file.files.config(file.path)):
        return kimi.with_chat_format(file.describe("tiktoken", kimi.read_kimi(file.text, beside), "tiktoken", beside))
    return file.describe("tiktoken", ranks.read_rank_file(file.text, options), "tiktoken", config)


def read_tekken(file: Candidate) -> ModelFiles:
    assert file.document
    model = file.describe("tekken", ranks.read_tekken(file.document), "mistral-common", file.folder_config())
    if file.in_folder:
        return padded_as_mistrals(model)
    return replace(model, chat_format=renderers.tekken_chat_format(file.document))


def padded_as_mistrals(model: ModelFiles) -> ModelFiles:
    """transformers' class for a folder in Mistral's format has settings of its own, and reads no config."""
    return replace(model, pipeline=with_padding_settings(model.pipeline, BASE_SETTINGS | {"padding_side": "left"}))


def read_tokenizer_json(file: Candidate) -> ModelFiles:
    assert file.document
    document = file.document
    if not (config := file.folder_config(_has_byte_level(document.get("pre_tokenizer")))):
        return file.describe("tokenizer.json", _as_tokenizers_reads(file), "tokenizers")
    follows = _settle_class(file, config)
    if isinstance(padding := document.get("padding"), dict):
        config.default_to(pad_token=get_optional(padding, "pad_token", str))
    is_rebuilt = bool(config.entry and not config.entry["keeps_file"])
    written = tokenizer_json.read_tokenizer_json(document) if is_rebuilt else _as_tokenizers_reads(file)
    pipeline = config.apply(written, document)
    is_changed = (pipeline.normalizers, pipeline.splitters) != (written.normalizers, written.splitters)
    # Stored fingerprints of such folders stand for the ids of the file as it is written.
    if is_changed and is_removed(config.declared_class):
        file.files.digest.update(config.class_name.encode())
    model = file.describe("tokenizer.json", pipeline, follows, config)
    if is_rebuilt and isinstance(written.model, Unigram):
        return replace(model, as_written=partial(tokenizer_json.rescored, written))
    return model if model.pipeline == written else replace(model, as_written=partial(replace, written))


def _has_byte_level(splitter: Any) -> bool:
    if not isinstance(splitter, dict):
        return False
    return splitter.get("type") == "ByteLevel" or any(map(_has_byte_level, splitter.get("pretokenizers") or ()))


def _as_tokenizers_reads(file: Candidate) -> Pipeline:
    document = tokenizer_json.with_scores_as_tokenizers_reads_them(file.text, file.document or {})
    return tokenizer_json.read_tokenizer_json(document)


def _settle_class(file: Candidate, config: ModelConfig) -> str:
    """Refuses a class that cannot be matched, and says what the model then follows."""
    if file.files.options.file_wins:
        config.defer_to_file()
        return "tokenizers"
    if config.remote_class:
        if config.entry is None:
            config.use_class(AS_WRITTEN)
        return _by_class(file, config)
    if config.class_name != AS_WRITTEN and is_read_as_written(file.files.options.repository):
        config.use_class(AS_WRITTEN)
        file.files.digest.update(b"as written")
    if config.class_name != AS_WRITTEN and config.entry is None:
        cause = f"its config calls for transformers' {config.class_name}, whose ids or text tokenserve cannot match"
        raise UnsupportedVocabulary(cause, remedy=f"to get the ids of tokenizers, load {file.path} itself")
    return _by_class(file, config)


def _by_class(file: Candidate, config: ModelConfig) -> str:
    """Settles what becomes of the folder's own code, and says what the model then follows."""
    if not config.remote_class:
        return f"transformers' {config.class_name}"
    if file.files.options.transformers_only:
        return f"transformers' {config.class_name}, without the folder's own code"
    config.follow_remote_code()
    file.files.digest.update(b"own code")
    return f"the folder's own {config.remote_class}"


def read_vocab_txt(file: Candidate) -> ModelFiles:
    config = file.files.config(file.path)
    settings, lowercase = config.settings(), file.files.options.lowercase
    unknown = str(settings.get("unk_token") or "[UNK]")
    if unknown not in file.text:
        raise InvalidVocabulary(f"it is not a vocabulary in a known format: {KNOWN_FILES}")
    casing = settings.get("do_lower_case") if lowercase is None else lowercase
    pipeline = token_lists.read_vocab_txt(file.text, casing, unknown)
    model = _completed(file, "vocab.txt", pipeline, "BERT's pipeline", config)
    if lowercase is None:
        return model
    cased = replace(model.pipeline, normalizers=pipeline.normalizers)
    return replace(model, pipeline=cased, for_vllm=model.for_vllm and model.for_vllm._replace(pipeline=cased))


def read_vocab_json(file: Candidate) -> ModelFiles:
    if not file.document or any(type(id) is not int for id in file.document.values()):
        raise InvalidVocabulary("this JSON is not a vocabulary", remedy=f"give the model's folder, or {KNOWN_FILES}")
    return _vocab_and_merges(file, file.document, file.files.read_text(_partner(file.path)))


def read_merges(file: Candidate) -> ModelFiles:
    return _vocab_and_merges(file, file.files.read_object(_partner(file.path)), file.text)


def _vocab_and_merges(file: Candidate, ids: Json, merges: str) -> ModelFiles:
    if pattern := file.files.options.pattern:
        return file.describe("vocab.json", token_lists.read_vocab_and_merges(ids, merges, pattern), "tokenizers")
    config = file.files.config(file.path)
    pipeline = token_lists.read_vocab_and_merges(ids, merges, None, any_style=bool(config.entry))
    return _completed(file, "vocab.json", pipeline, "GPT-2's pipeline", config)


def _completed(file: Candidate, format: str, pipeline: Pipeline, follows: str, config: ModelConfig) -> ModelFiles:
    """A list of tokens does not say how text is prepared, so the config beside it always counts."""
    if config.class_name == "ConvBertTokenizer":  # It differs from BERT's only in keeping a tokenizer.json.
        config.use_class("BertTokenizer")
    if config.entry and not config.entry["keeps_file"]:
        follows = _by_class(file, config)
        return file.describe(format, config.apply(pipeline), follows, config)
    if named := config.declared_class or config.model_type:
        raise UnsupportedVocabulary(
            f"its config is for {named}, whose rules only a tokenizer.json holds",
            remedy=f"load that, or move {file.path.name} away from the config to read it on its own terms",
        )
    return file.describe(format, pipeline, follows, config)


def _partner(path: Path) -> Path:
    for pair in PARTNERS:
        for own, other in (pair, pair[::-1]):
            if path.name.endswith(own) and (found := path.with_name(path.name.removesuffix(own) + other)).exists():
                return found
    wanted = "vocab.json" if path.suffix != ".json" else "merges.txt"
    if not path.with_name(wanted).exists():
        raise InvalidVocabulary(f"it needs a {wanted} beside it")
    return path.with_name(wanted)


def read_sentencepiece_model(file: Candidate) -> ModelFiles:
    proto, config = parse_model(file.data), file.folder_config()
    if config and (converted := _converted(proto, config)):
        follows = _by_class(file, config)
        return file.describe("sentencepiece", config.apply(converted), follows, config)
    if config and (config.present or file.path.name == "sentencepiece.bpe.model"):
        raise UnsupportedVocabulary(
            "without a tokenizer.json, this folder's ids cannot be matched to transformers'",
            remedy=f"to get sentencepiece's own ids, load {file.path} itself",
            param=str(file.path),
        )
    model = file.describe("sentencepiece", read_sentencepiece(proto), "sentencepiece")
    return replace(model, chat_format=renderers.sentencepiece_chat_format(file.path.name))


def _converted(proto: Any, config: ModelConfig) -> Pipeline | None:
    """What transformers makes of the file before the class has its say, or None if that is not known."""
    pieces, kind, settings = Pieces(proto), proto.trainer.model_type, config.settings()
    if config.class_name in CONVERTED_BPE_CLASSES:
        config.reserve(converting.reserved(pieces, CONTROL, USER_DEFINED))
        return converting.for_bpe_class(pieces)
    if config.class_name == "T5Tokenizer" and kind == UNIGRAM:
        config.reserve(converting.reserved(pieces, CONTROL))
        return converting.for_t5(proto, pieces, get(settings, "extra_ids", int, 100))
    if config.class_name != AS_WRITTEN or not config.present or config.remote_class or kind != BPE:
        return None
    # transformers would rename a piece that the config has another token for.
    stored = config.stored_tokens()
    if any(id < len(pieces.texts) and pieces.texts[id] != token.content for id, token in stored.items()):
        return None
    config.normalizes_stored_tokens = not proto.normalizer.add_dummy_prefix
    config.reserve(converting.reserved(pieces, CONTROL))
    ends = {"bos_token": proto.trainer.bos_piece.decode(), "eos_token": proto.trainer.eos_piece.decode()}
    unknown = {} if pieces.unknown_id is None else {"unk_token": pieces.texts[pieces.unknown_id]}
    config.default_to(**{role: token for role, token in (ends | unknown).items() if token in pieces.texts})
    return converting.without_class(proto, pieces, bool(settings.get("legacy", True)))

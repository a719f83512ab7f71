"""The file formats that list tokens and little else: vocab.txt, and vocab.json with merges.txt."""

import re
from dataclasses import replace
from pathlib import Path

from tokenserve.engine import Vocabulary, preprocessing
from tokenserve.engine.byte_level import ALPHABET
from tokenserve.engine.decoders import JoinWordPieces, UnspellBytes
from tokenserve.engine.pipeline import AddedToken, Bpe, Pipeline, WordPiece
from tokenserve.engine.post_processor import PostProcessor, bert_post_processor
from tokenserve.errors import InvalidVocabulary, UnsupportedVocabulary
from tokenserve.formats import disk
from tokenserve.formats.fields import Json, vocabulary_from
from tokenserve.formats.file_set import VocabularyFile
from tokenserve.formats.model_config import ModelConfig
from tokenserve.formats.model_files import ModelFiles
from tokenserve.formats.tokenizer_json.pipeline import merges_from

PARTNERS = (("vocab.json", "merges.txt"), ("encoder.json", "vocab.bpe"))
BERT_SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
# Python's own idea of whitespace also takes U+001C to U+001F.
TRAILING_SPACE = re.compile(r"[^\S\x1c-\x1f]+$")
# Published files have a blank line or two, for tokens that are whitespace.
MAX_BLANK_LINES = 8


def load_vocab_txt(file: VocabularyFile) -> ModelFiles | None:
    """None if it is some other text. Only the unknown token, which the config may name, tells the two apart."""
    config = file.files.config(file.path)
    settings, lowercase = config.settings(), file.files.options.lowercase
    unknown = str(settings.get("unk_token") or "[UNK]")
    if unknown not in file.text:
        return None
    casing = settings.get("do_lower_case") if lowercase is None else lowercase
    pipeline = _wordpiece(file.text, casing, unknown)
    model = _completed(file, "vocab.txt", pipeline, "BERT's pipeline", config)
    if lowercase is None:
        return model
    cased = replace(model.pipeline, normalizers=pipeline.normalizers)
    return replace(model, pipeline=cased, for_vllm=model.for_vllm and model.for_vllm._replace(pipeline=cased))


def is_vocab_json(file: VocabularyFile) -> bool:
    return bool(file.document and all(type(id) is int for id in file.document.values()))


def load_vocab_json(file: VocabularyFile) -> ModelFiles:
    return _vocab_and_merges(file, file.document or {}, file.files.read_text(_partner(file.path)))


def is_merges(file: VocabularyFile) -> bool:
    return file.text.startswith("#version") or file.path.name.endswith("merges.txt")


def load_merges(file: VocabularyFile) -> ModelFiles:
    return _vocab_and_merges(file, file.files.read_object(_partner(file.path)), file.text)


def _vocab_and_merges(file: VocabularyFile, ids: Json, merges: str) -> ModelFiles:
    if pattern := file.files.options.pattern:
        return file.describe("vocab.json", _bpe(ids, merges, pattern), "tokenizers")
    config = file.files.config(file.path)
    pipeline = _bpe(ids, merges, None, any_style=bool(config.entry))
    return _completed(file, "vocab.json", pipeline, "GPT-2's pipeline", config)


def _completed(
    file: VocabularyFile, file_format: str, pipeline: Pipeline, follows: str, config: ModelConfig
) -> ModelFiles:
    """A list of tokens does not say how text is prepared, so the config beside it always counts."""
    if config.class_name == "ConvBertTokenizer":  # It differs from BERT's only in keeping a tokenizer.json.
        config.use_class("BertTokenizer")
    if config.entry and not config.entry["keeps_file"]:
        follows = file.files.settle_remote_code(config)
        return file.describe(file_format, config.apply(pipeline), follows, config)
    if named := config.declared_class or config.model_type:
        raise UnsupportedVocabulary(
            f"its config is for {named}, whose rules only a tokenizer.json holds",
            remedy=f"load that, or move {file.path.name} away from the config to read it on its own terms",
        )
    return file.describe(file_format, pipeline, follows, config)


def _partner(path: Path) -> Path:
    for pair in PARTNERS:
        for own, other in (pair, pair[::-1]):
            if path.name.endswith(own) and disk.exists(found := path.with_name(path.name.removesuffix(own) + other)):
                return found
    wanted = "vocab.json" if path.suffix != ".json" else "merges.txt"
    if not disk.exists(path.with_name(wanted)):
        raise InvalidVocabulary(f"it needs a {wanted} beside it")
    return path.with_name(wanted)


def _trimmed_lines(text: str) -> list[str]:
    """Without their ends, trailing spaces, or the blank lines that close the file."""
    lines = text.rstrip("\r\n\t \x1a").split("\n" if "\n" in text.rstrip("\n") else "\r")
    return [TRAILING_SPACE.sub("", line) if line[-1:].isspace() else line for line in lines]


def _wordpiece(text: str, lowercase: bool | None, unknown: str) -> Pipeline:
    lines = _trimmed_lines(text)
    if not lines[0] or lines.count("") > MAX_BLANK_LINES:
        raise InvalidVocabulary("it has blank lines, which would shift ids: a token's id is its line number")
    vocabulary = Vocabulary(line.encode() for line in lines)
    ids = {
        token: id for token in (*BERT_SPECIAL_TOKENS, unknown) if (id := vocabulary.id_of(token.encode())) is not None
    }
    if unknown not in ids:
        raise InvalidVocabulary(f"no line holds the unknown token, {unknown}")
    if lowercase is None:
        lowercase = not any(line.isascii() and line != line.lower() and line[0] not in "[<" for line in lines)
    return Pipeline(
        WordPiece(vocabulary, ids[unknown]),
        added_tokens=tuple(AddedToken(token, id) for token, id in ids.items()),
        normalizers=(preprocessing.BertNormalizer(strip_accents=lowercase, lowercase=lowercase),),
        splitters=(preprocessing.BertSplit(),),
        post_processor=bert_post_processor(ids["[CLS]"], ids["[SEP]"])
        if {"[CLS]", "[SEP]"} <= ids.keys()
        else PostProcessor(),
        decoders=(JoinWordPieces(),),
    )


def _bpe(ids: Json, merges_text: str, pattern: str | None, any_style: bool = False) -> Pipeline:
    """With `any_style`, the caller replaces all but the vocabulary and the merges, so they need not be GPT-2's kind."""
    vocabulary = vocabulary_from(ids)
    marks_ends = any(token.endswith(("</w>", "@@")) and len(token) > 4 and token[0].isalpha() for token in ids)
    if not any_style and (marks_ends or not all(char in ids for char in ALPHABET[0x20:0x7F])):
        raise UnsupportedVocabulary(
            "vocab.json is not in GPT-2's byte-level style", remedy="load the model's tokenizer.json"
        )
    merges = merges_from(filter(None, _trimmed_lines(merges_text)), ids, len(vocabulary))
    made = set(merges.made_ids())
    unreachable = [token for token, id in ids.items() if len(token.removesuffix("</w>")) > 1 and id not in made]
    special = [token for token in unreachable if token[0] + token[-1] in ("<>", "[]")]
    if len(unreachable) - len(special) > len(ids) // 100:
        raise InvalidVocabulary(
            "merges.txt leaves many tokens unmade; it is cut short, or belongs to another vocab.json"
        )
    split = (preprocessing.Split(preprocessing.Regex(pattern)),) if pattern else ()
    return Pipeline(
        Bpe(vocabulary, merges),
        added_tokens=tuple(AddedToken(token, ids[token]) for token in special),
        splitters=(*split, preprocessing.ByteLevel(use_regex=not pattern)),
        decoders=(UnspellBytes(),),
    )

"""The pipeline that a class builds from a folder's vocabulary and settings."""

import json
from dataclasses import replace
from typing import Any

from tokenserve.base.frozen import frozen
from tokenserve.engine import preprocessing
from tokenserve.engine.pipeline import Algorithm, Bpe, Pipeline, Unigram, WordPiece
from tokenserve.engine.post_processor import PostProcessor, surrounding
from tokenserve.errors import InvalidVocabulary, excerpt
from tokenserve.formats.fields import Json, get
from tokenserve.formats.tokenizer_json import component_readers

# These take the unknown token's place in the vocabulary for its id only if its score there is 0.
WANT_UNKNOWN_AT_ZERO = ("BigBirdTokenizer", "DebertaV2Tokenizer")


@frozen
class ClassInputs:
    """What a class builds from: the file's pipeline, with its added tokens settled, and the settings, with defaults."""

    file: Pipeline
    settings: Json
    has_post_processor: bool
    has_tokenizer_json: bool

    def flag(self, name: str) -> bool:
        return get(self.settings, name, bool, False)

    def find(self, content: object) -> int | None:
        added = (token.id for token in self.file.added_tokens if token.content == content)
        return next(added, self.file.model.vocabulary.id_of(str(content).encode()))

    def id_of(self, name: str) -> int:
        """`name` is a setting that holds a token, or else the token itself. transformers falls back on the unknown."""
        content = self.settings.get(name) if name.endswith(("_token", "_lang")) else name
        for spelling in () if content is None else (content, self.settings.get("unk_token")):
            if (id := self.find(spelling)) is not None:
                return id
        raise InvalidVocabulary(f"the config names no {name} that is in the vocabulary")

    def asked_ends(self) -> PostProcessor | None:
        """transformers heeds add_bos_token and add_eos_token only where there is no tokenizer.json."""
        if self.has_tokenizer_json:
            return None
        roles = [
            role for role in ("bos", "eos") if self.flag(f"add_{role}_token") and self.settings.get(f"{role}_token")
        ]
        return surrounding(*([self.id_of(f"{role}_token")] if role in roles else [] for role in ("bos", "eos")))


def build(class_name: str, entry: Json, inputs: ClassInputs) -> Pipeline:
    file = inputs.file
    if entry["algorithm"] != file.model.algorithm and not entry["keeps_file"]:
        raise InvalidVocabulary(f"the config calls for {class_name}, which is not {file.model.algorithm}")
    charsmaps = [step for step in file.normalizers if isinstance(step, preprocessing.Precompiled)]
    switches = inputs.settings | {"has_charsmap": bool(charsmaps), "has_post_processor": inputs.has_post_processor}
    chosen = {name: _variant(options, switches) for name, options in entry["components"].items()}
    post_processor = inputs.asked_ends() if entry["obeys_add_bos_token"] else None
    if post_processor is None and chosen["post_processor"] != "of the file":
        post_processor = component_readers.read_post_processor(_with_ids(chosen["post_processor"], inputs))
    file = replace(file, post_processor=post_processor or file.post_processor)
    if entry["keeps_file"]:
        return file
    normalizers = component_readers.read_normalizers(chosen["normalizer"])
    return replace(
        file,
        model=_model(class_name, entry, chosen["model"], inputs),
        normalizers=tuple(
            charsmaps[0] if isinstance(step, preprocessing.Precompiled) else step for step in normalizers
        ),
        splitters=component_readers.read_splitters(chosen["pre_tokenizer"]),
        decoders=component_readers.read_decoders(chosen["decoder"]),
    )


def _variant(options: Json, switches: Json) -> Any:
    values = [switches.get(name) for name in options["switches"]]
    if (key := json.dumps(values)) not in options["variants"]:
        raise InvalidVocabulary(f"its class takes no such {', '.join(options['switches'])}: {excerpt(key)}")
    return options["variants"][key]


def _with_ids(value: Any, inputs: ClassInputs) -> Any:
    if isinstance(value, list):
        return [_with_ids(each, inputs) for each in value]
    if not isinstance(value, dict):
        return value
    return inputs.id_of(value["id_of"]) if "id_of" in value else {k: _with_ids(v, inputs) for k, v in value.items()}


def _model(class_name: str, entry: Json, fields: Json, inputs: ClassInputs) -> Algorithm:
    model = inputs.file.model
    unknown = inputs.settings.get("unk_token") if fields.get("unk_token") == "<UNK_TOKEN>" else fields.get("unk_token")
    unknown_id = None if unknown is None else model.vocabulary.id_of(str(unknown).encode())
    match model:
        case Bpe():
            return Bpe(
                model.vocabulary,
                model.merges,
                whole_words=fields["ignore_merges"],
                unknown_id=unknown_id,
                fuse_unknown=fields["fuse_unk"],
                byte_fallback=fields["byte_fallback"],
                prefix=fields["continuing_subword_prefix"] or "",
                suffix=fields["end_of_word_suffix"] or "",
            )
        case WordPiece():
            if unknown_id is None:
                raise InvalidVocabulary("the unknown token is not in the vocabulary")
            prefix, longest = fields["continuing_subword_prefix"], fields["max_input_chars_per_word"]
            return WordPiece(model.vocabulary, unknown_id, prefix, longest)
        case Unigram():
            unknown_id = _unigram_unknown(class_name, entry, fields["unk_id"], model, inputs)
            if not 0 <= unknown_id < len(model.vocabulary):
                raise InvalidVocabulary("the vocabulary is too small to hold its unknown token")
            return replace(model, unknown_id=unknown_id, byte_fallback=fields["byte_fallback"])


def _unigram_unknown(class_name: str, entry: Json, built: int | str, model: Unigram, inputs: ClassInputs) -> int:
    found = model.vocabulary.id_of(str(inputs.settings.get("unk_token")).encode()) if built == "unk_token" else None
    if found is not None and (class_name not in WANT_UNKNOWN_AT_ZERO or model.scores[found] == 0):
        return found
    return get(inputs.settings if "unk_id" in entry["settings"] else {}, "unk_id", int, entry["other_unk_id"])

"""Everything of a trained tokenizer.json but its model. Training prepares the corpus by these same steps."""

from dataclasses import dataclass

from tokenserve.base.fields import Json
from tokenserve.engine.byte_level import FALLBACK_TOKENS
from tokenserve.engine.patterns import known
from tokenserve.engine.pipeline import Pipeline
from tokenserve.engine.preprocessing import SPACE_MARKER
from tokenserve.formats.token_lists import BERT_SPECIAL_TOKENS
from tokenserve.formats.tokenizer_json.pipeline import read_tokenizer_json
from tokenserve.training.options import TrainingOptions

UNKNOWN = "<unk>"
SPLIT_PATTERNS = {"gpt2": known.GPT2, "cl100k": known.LLAMA3, "o200k": known.O200K}
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
JOIN_BYTES = [{"type": "ByteFallback"}, {"type": "Fuse"}]
# A run of spaces is a word of its own, but leaves its last space to the next word: "a▁▁▁b" is "a", "▁▁" and "▁b".
WORDS_AND_SPACE_RUNS = r"[\t\n\r]+|▁?[^▁\t\n\r]+|▁+(?![^▁\t\n\r])|▁+"


@dataclass(frozen=True, slots=True)
class PipelineConfig:
    special_tokens: list[str]
    byte_fallback: bool
    normalizers: list[Json]
    splitters: list[Json]
    decoders: list[Json]
    post_processor: Json | None = None

    @property
    def reserved(self) -> list[str]:
        """The tokens that come first, and that training may not learn again."""
        fallback = FALLBACK_TOKENS if self.byte_fallback else ()
        return list(dict.fromkeys([*self.special_tokens, *fallback]))

    def document(self, model: Json) -> Json:
        flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
        return {
            "version": "1.0",
            "truncation": None,
            "padding": None,
            "added_tokens": [{"id": id, "content": token, **flags} for id, token in enumerate(self.special_tokens)],
            "normalizer": _sequence("normalizers", self.normalizers),
            "pre_tokenizer": _sequence("pretokenizers", self.splitters),
            "post_processor": self.post_processor,
            "decoder": _sequence("decoders", self.decoders),
            "model": model,
        }

    def without_model(self) -> Pipeline:
        return read_tokenizer_json(self.document({"type": "BPE", "vocab": {}, "merges": []}))


def pipeline_config_for(options: TrainingOptions) -> PipelineConfig:
    asked_for = [*options.special_tokens, *options.named_tokens.values()]
    normalizers: list[Json] = [{"type": "NFKC"}] * options.nfkc
    if options.kind == "wordpiece":
        bert = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None, "lowercase": options.lowercase}
        ends = {name: [token, BERT_SPECIAL_TOKENS.index(token)] for name, token in (("sep", "[SEP]"), ("cls", "[CLS]"))}
        return PipelineConfig(
            list(dict.fromkeys([*BERT_SPECIAL_TOKENS, *asked_for])),
            False,
            [*normalizers, {"type": "BertNormalizer", **bert}],
            [{"type": "BertPreTokenizer"}],
            [{"type": "WordPiece", "prefix": "##", "cleanup": True}],
            {"type": "BertProcessing", **ends},
        )
    normalizers += [{"type": "Lowercase"}] * options.lowercase
    if options.kind == "bytes":
        splitters = [_isolating(SPLIT_PATTERNS[options.split]), BYTE_LEVEL]
        return PipelineConfig(list(dict.fromkeys(asked_for)), False, normalizers, splitters, [BYTE_LEVEL])
    special = list(dict.fromkeys([UNKNOWN, *asked_for]))
    if options.kind == "characters":
        return PipelineConfig(special, options.byte_fallback, normalizers, [_isolating(r"\s+")], JOIN_BYTES)
    metaspace = {"type": "Metaspace", "replacement": SPACE_MARKER, "split": True}
    if options.collapse_whitespace:
        splitters = [{"type": "WhitespaceSplit"}, metaspace | {"prepend_scheme": "always"}]
    elif options.whitespace_pieces:
        normalizers.append({"type": "Prepend", "prepend": SPACE_MARKER})
        splitters = [metaspace | {"prepend_scheme": "never", "split": False}, _isolating(WORDS_AND_SPACE_RUNS)]
    else:
        normalizers.append({"type": "Prepend", "prepend": SPACE_MARKER})
        splitters = [_isolating(r"[\t\n\r]+"), metaspace | {"prepend_scheme": "never"}]
    decoders: list[Json] = [{"type": "Replace", "pattern": {"String": SPACE_MARKER}, "content": " "}, *JOIN_BYTES]
    decoders.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
    return PipelineConfig(
        special, options.byte_fallback or options.kind == "sentencepiece", normalizers, splitters, decoders
    )


def _isolating(pattern: str) -> Json:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


def _sequence(key: str, steps: list[Json]) -> Json | None:
    return {"type": "Sequence", key: steps} if len(steps) > 1 else next(iter(steps), None)

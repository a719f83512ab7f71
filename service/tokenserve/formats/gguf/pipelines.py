"""The pipeline of each tokenizer model that a GGUF file can name in tokenizer.ggml.model."""

import logging
from array import array
from collections.abc import Callable, Mapping
from dataclasses import replace

from tokenserve.base.frozen import frozen
from tokenserve.engine import preprocessing
from tokenserve.engine.batches.padding import Padding
from tokenserve.engine.decoders import SPACED_PUNCTUATION, CloseSpaces, Decoder, LlamaCppDecoder
from tokenserve.engine.pipeline import Bpe, Pipeline, Unigram, WordPiece, to_float32
from tokenserve.engine.post_processor import PostProcessor, bert_post_processor, surrounding
from tokenserve.engine.preprocessing import SPACE_MARKER, Regex
from tokenserve.errors import InvalidVocabulary, UnsupportedVocabulary, excerpt
from tokenserve.formats import disk
from tokenserve.formats.gguf import merges
from tokenserve.formats.gguf.header import Header
from tokenserve.formats.gguf.pre_tokenizers import PRE_TOKENIZERS, PreTokenizer, pre_tokenizer_named, split
from tokenserve.formats.gguf.tokens import Tokens
from tokenserve.formats.sentencepiece_proto import BYTE, CONTROL, NORMAL, UNKNOWN, UNUSED, USER_DEFINED

CLOSE_SPACES = CloseSpaces(tuple(spaced for spaced in SPACED_PUNCTUATION if spaced != " n't"))
MARK_SPACES = preprocessing.Replace(" ", SPACE_MARKER)
STANDS_ALONE = (
    r"\p{P}$+<=>^`|~\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2A6DF}\x{2A700}-\x{2B81F}"
    r"\x{2B920}-\x{2CEAF}\x{2F800}-\x{2FA1F}"
)
ANY_LENGTH = (1 << 31) - 1

logger = logging.getLogger("tokenserve")


@frozen
class Metadata:
    header: Header
    tokens: Tokens
    roles: Mapping[str, int]

    def id_of(self, role: str) -> int:
        if role not in self.roles:
            raise InvalidVocabulary(f"it does not say which is its {role} token")
        return self.roles[role]

    def post_processor(self, bos: bool, eos: bool, forces_bos: bool = False) -> PostProcessor:
        """`bos` and `eos` say whether each is added if the file does not."""
        before = [self.id_of("bos")] if forces_bos or self.header.flag("add_bos_token", bos) else []
        return surrounding(before, [self.id_of("eos")] if self.header.flag("add_eos_token", eos) else [])

    def decoders(
        self, has_prefix: bool, cleans_spaces: bool, byte_level: bool = False, marks_start: bool = False
    ) -> tuple[Decoder, ...]:
        types = self.tokens.types
        silent = frozenset(
            id for id, kind in enumerate(types) if kind not in (NORMAL, UNKNOWN, CONTROL, USER_DEFINED, BYTE)
        )
        drops_space = self.header.flag("add_space_prefix", has_prefix) or marks_start
        decoder = LlamaCppDecoder(byte_level, frozenset(self.tokens.ids_of(BYTE)), silent, drops_space, marks_start)
        return (decoder, CLOSE_SPACES) if self.header.flag("clean_spaces", cleans_spaces) else (decoder,)


def _sentencepiece_bpe(metadata: Metadata) -> Pipeline:
    tokens = metadata.tokens
    prefix = [preprocessing.Prepend(SPACE_MARKER)] * metadata.header.flag("add_space_prefix", True)
    return Pipeline(
        Bpe(tokens.vocabulary, merges.scored_merges(tokens), unknown_id=metadata.roles.get("unk"), byte_fallback=True),
        normalizers=(*prefix, MARK_SPACES),
        post_processor=metadata.post_processor(bos=True, eos=False),
        decoders=metadata.decoders(has_prefix=True, cleans_spaces=False),
    )


def _listed_bpe(metadata: Metadata) -> Pipeline:
    tokens, pre, marks_start = metadata.tokens, _pre_tokenizer_of(metadata.header), _marks_start(metadata.header)
    if marks_start and pre.spelling != "marked":
        raise UnsupportedVocabulary("a metaspace.prepend_scheme of first is not supported with this pre-tokenizer")
    model = Bpe(tokens.vocabulary, merges.listed_merges(metadata.header, tokens), whole_words=pre.whole_words)
    if pre.whole_line_breaks:
        merges.check_line_breaks_merge(tokens, model.merges)
    last_splits: tuple[preprocessing.Splitter, ...]
    if pre.spelling == "bytes":
        last_splits = (
            *merges.splits_at_missing_bytes(tokens, pre.whole_words),
            preprocessing.ByteLevel(use_regex=False),
        )
    elif pre.has_unknown_token:
        if any(SPACE_MARKER in text for text in tokens.texts):
            raise UnsupportedVocabulary(f"a token with {SPACE_MARKER} is not supported with this pre-tokenizer")
        model, last_splits = replace(model, unknown_id=metadata.id_of("unk")), ()
    else:
        model = replace(model, byte_fallback=merges.has_byte_tokens(tokens))
        last_splits = merges.splits_at_missing_chars(tokens, marks_spaces=pre.spelling == "marked")
    first_marker = [preprocessing.Metaspace(prepend="first", split=False)] * marks_start
    # llama.cpp reads plain tokens back as if they were spelled in bytes, unless it has a rule for them.
    unspells = pre.spelling != "marked" and not pre.has_unknown_token
    return Pipeline(
        model,
        normalizers=(*[MARK_SPACES] * (pre.spelling == "marked"), *pre.normalizers),
        splitters=(*first_marker, *pre.splits, *last_splits),
        post_processor=metadata.post_processor(bos=pre.bos == "yes", eos=False, forces_bos=pre.bos == "always"),
        decoders=metadata.decoders(False, pre.cleans_spaces, unspells, marks_start),
    )


def _pre_tokenizer_of(header: Header) -> PreTokenizer:
    is_gemma = header.text("tokenizer.ggml.model") == "gemma4"
    if not (name := "gemma4" if is_gemma else header.text("tokenizer.ggml.pre")):
        logger.warning("this GGUF file names no pre-tokenizer, so like llama.cpp we split its text in a generic way")
        disk.read_again_next_time()
    return pre_tokenizer_named(name or "default")


def _marks_start(header: Header) -> bool:
    """llama.cpp reads this key only for a BPE with listed merges."""
    if (scheme := header.text("tokenizer.ggml.metaspace.prepend_scheme")) not in ("", "never", "first"):
        raise UnsupportedVocabulary(f"its metaspace.prepend_scheme, {excerpt(scheme)}, is not supported")
    return scheme == "first"


def _bpe_without_spaces(metadata: Metadata) -> Pipeline:
    pipeline = _listed_bpe(metadata)
    lowercase = metadata.header.flag("normalizer.lowercase", metadata.header.text("tokenizer.ggml.pre") != "whitespace")
    return replace(
        pipeline,
        normalizers=(*pipeline.normalizers, *[preprocessing.FoldChars(True, False)] * lowercase),
        splitters=(preprocessing.WhitespaceSplit(), *pipeline.splitters),
    )


def _wordpiece(metadata: Metadata) -> Pipeline:
    """A token that starts a word has a mark in front, where BERT's own files mark the others with ##."""
    lowercase = metadata.header.flag("normalizer.lowercase", True)
    strips_accents = metadata.header.flag("normalizer.strip_accents", lowercase)
    marks = r"\p{M}" if strips_accents else ""
    invisible = Regex(rf"[\p{{Cc}}\p{{Cf}}\p{{Co}}\x{{FFFD}}{marks}&&\S]+", "llama.cpp")
    words = split(rf"[{STANDS_ALONE}]|[^\s{STANDS_ALONE}]+", "Removed", invert=True)
    return Pipeline(
        WordPiece(metadata.tokens.vocabulary, metadata.id_of("unk"), prefix="", max_word_chars=ANY_LENGTH),
        normalizers=(preprocessing.FoldChars(lowercase, strips_accents), preprocessing.Replace(invisible, "")),
        splitters=(words, preprocessing.MarkWords(SPACE_MARKER)),
        post_processor=bert_post_processor(metadata.id_of("bos"), metadata.id_of("sep")),
        decoders=metadata.decoders(has_prefix=False, cleans_spaces=True),
    )


def _unigram(metadata: Metadata) -> Pipeline:
    tokens, scores = metadata.tokens, array("d", metadata.tokens.scores)
    unknown_score = to_float32(min((scores[id] for id in tokens.ids_of(NORMAL)), default=0) - Unigram.UNKNOWN_PENALTY)
    for id in tokens.ids_of(USER_DEFINED):
        scores[id] = 0
    unmatchable = frozenset(range(len(scores))) - frozenset(tokens.ids_of(NORMAL, USER_DEFINED, UNUSED))
    charsmap = bytes(metadata.header.get("tokenizer.ggml.precompiled_charsmap", array) or b"")
    rules = preprocessing.SentencePieceNormalizer(charsmap, (), " ", False, False, False)
    composing = [preprocessing.NormalForm("NFC")] * metadata.header.flag("normalizer.nfc", False)
    spans_words = any(SPACE_MARKER in text[1:] for id, text in enumerate(tokens.texts) if id not in unmatchable)
    return Pipeline(
        Unigram(tokens.vocabulary, scores, metadata.id_of("unk"), unknown_score, unmatchable=unmatchable),
        normalizers=(*composing, rules, *_unigram_spaces(metadata.header)),
        splitters=() if spans_words else (preprocessing.Metaspace(prepend="never"),),
        post_processor=metadata.post_processor(bos=False, eos=True),
        decoders=metadata.decoders(has_prefix=False, cleans_spaces=False),
    )


def _unigram_spaces(header: Header) -> tuple[preprocessing.Normalizer, ...]:
    if header.flag("remove_extra_whitespaces", False):
        return (
            preprocessing.Prepend(" "),
            preprocessing.Replace(Regex(r" +\z"), ""),
            preprocessing.Replace(Regex(" +"), SPACE_MARKER),
        )
    if header.flag("add_space_prefix", False):
        # A text of nothing but spaces gets no prefix.
        return preprocessing.Prepend(" "), preprocessing.Replace(Regex(r"\A (?= *\z)"), ""), MARK_SPACES
    return (MARK_SPACES,)


# For each model, its builder, and the ids of the roles that its files need not name.
TOKENIZER_MODELS: dict[str, tuple[Callable[[Metadata], Pipeline], dict[str, int]]] = {
    "llama": (_sentencepiece_bpe, {"unk": 0, "bos": 1, "eos": 2}),
    "gpt2": (_listed_bpe, {"bos": 11, "eos": 11}),
    "gemma4": (_listed_bpe, {}),
    "whitespace": (_bpe_without_spaces, {"bos": 11, "eos": 11}),
    "bert": (_wordpiece, {"unk": 100, "bos": 101, "sep": 102}),
    "t5": (_unigram, {"eos": 1, "unk": 2}),
}


def pipeline_of(header: Header) -> tuple[Pipeline, dict[str, str]]:
    """Also gives the bos_token and eos_token that a chat template may use."""
    if (kind := header.text("tokenizer.ggml.model")) in ("", "none", "no_vocab"):
        raise InvalidVocabulary("it holds no tokenizer", remedy="give the model's own file, not a projector or adapter")
    if kind not in TOKENIZER_MODELS:
        known = ", ".join(TOKENIZER_MODELS)
        raise UnsupportedVocabulary(f"its kind of tokenizer, {excerpt(kind)}, is not one of {known}")
    (build, default_roles), tokens = TOKENIZER_MODELS[kind], Tokens(header)
    pre = PRE_TOKENIZERS.get(header.text("tokenizer.ggml.pre")) if kind in ("gpt2", "whitespace") else None
    roles = tokens.roles({"eos": default_roles["eos"]} if pre and pre.bos == "no default" else default_roles)
    ends = {f"{role}_token": tokens.texts[roles[role]] if role in roles else "" for role in ("bos", "eos")}
    pipeline = build(Metadata(header, tokens, roles))
    return replace(pipeline, added_tokens=tokens.added(), padding=Padding(tokens.id_under("padding"))), ends

"""A SentencePiece .model as transformers converts it, for a folder that has no tokenizer.json."""

import re
from array import array
from collections.abc import Mapping
from typing import Any

from tokenserve.engine import Merges, Vocabulary, decoders, preprocessing
from tokenserve.engine.pipeline import AddedToken, Bpe, Pipeline, Unigram
from tokenserve.engine.preprocessing import SPACE_MARKER, Regex
from tokenserve.formats.auto_tokenizer.added_tokens import MAX_NUMBERED
from tokenserve.formats.auto_tokenizer.table import AS_WRITTEN
from tokenserve.formats.fields import get
from tokenserve.formats.model_config import ModelConfig
from tokenserve.formats.sentencepiece_proto import BPE, CONTROL, NORMAL, UNIGRAM, USER_DEFINED, Pieces

CONVERTED_BPE_CLASSES = ("LlamaTokenizer", "CodeLlamaTokenizer", "GemmaTokenizer")


def converted(proto: Any, config: ModelConfig) -> Pipeline | None:
    """What transformers makes of the file before the class has its say, or None if that is not known."""
    pieces, kind, settings = Pieces(proto), proto.trainer.model_type, config.settings()
    if config.class_name in CONVERTED_BPE_CLASSES:
        config.reserve(_reserved(pieces, CONTROL, USER_DEFINED))
        return _for_bpe_class(pieces)
    if config.class_name == "T5Tokenizer" and kind == UNIGRAM:
        config.reserve(_reserved(pieces, CONTROL))
        return _for_t5(proto, pieces, get(settings, "extra_ids", int, 100))
    if config.class_name != AS_WRITTEN or not config.present or config.remote_class or kind != BPE:
        return None
    # transformers would rename a piece that the config has another token for.
    stored = config.stored_tokens()
    if any(id < len(pieces.texts) and pieces.texts[id] != token.content for id, token in stored.items()):
        return None
    config.normalizes_stored_tokens = not proto.normalizer.add_dummy_prefix
    config.reserve(_reserved(pieces, CONTROL))
    ends = {"bos_token": proto.trainer.bos_piece.decode(), "eos_token": proto.trainer.eos_piece.decode()}
    unknown = {} if pieces.unknown_id is None else {"unk_token": pieces.texts[pieces.unknown_id]}
    config.default_to(**{role: token for role, token in (ends | unknown).items() if token in pieces.texts})
    return _without_class(proto, pieces, bool(settings.get("legacy", True)))


def _reserved(pieces: Pieces, *types: int) -> list[AddedToken]:
    return [AddedToken(pieces.texts[id], -1, special=pieces.types[id] == CONTROL) for id in pieces.ids_of(*types)]


def _for_bpe_class(pieces: Pieces) -> Pipeline:
    """Merges go by the id of what they make, not by its score."""
    ids = {text: id for id, text in enumerate(pieces.texts)}
    return Pipeline(Bpe(pieces.vocabulary, _merges(list(ids), ids, len(ids))))


def _for_t5(proto: Any, pieces: Pieces, extra_ids: int) -> Pipeline:
    sentinels = [f"<extra_id_{number}>" for number in reversed(range(min(extra_ids, MAX_NUMBERED)))]
    scores = pieces.scores + array("d", [0] * len(sentinels))
    vocabulary = Vocabulary(text.encode() for text in (*pieces.texts, *sentinels))
    model = Unigram(vocabulary, scores, pieces.unknown_id, min(scores) - Unigram.UNKNOWN_PENALTY)
    return Pipeline(model, normalizers=_charsmap(proto))


def _without_class(proto: Any, pieces: Pieces, is_legacy: bool) -> Pipeline:
    """A BPE model whose folder gets no class of its own, as Mistral's do."""
    settings, user_defined = proto.normalizer, [pieces.texts[id] for id in pieces.ids_of(USER_DEFINED)]
    normal = {pieces.texts[id]: id for id in pieces.ids_of(NORMAL)}
    ranked = sorted(normal, key=lambda text: -pieces.scores[normal[text]])
    merges = _merges(ranked, normal, len(pieces.texts))
    model = Bpe(pieces.vocabulary, merges, False, bool(user_defined), pieces.unknown_id, True, pieces.byte_fallback)
    normalizers: list[preprocessing.Normalizer] = [*_charsmap(proto)]
    if settings.remove_extra_whitespaces:
        normalizers += [preprocessing.Replace(Regex(r"\A +| +\z"), ""), preprocessing.Replace(Regex(" {2,}"), " ")]
    if settings.escape_whitespaces:
        normalizers.append(preprocessing.Replace(" ", SPACE_MARKER))
    splitters: list[preprocessing.Splitter] = []
    decoding: list[decoders.Decoder] = [decoders.ReplaceInToken(SPACE_MARKER, " ")]
    decoding += [*[decoders.JoinFallbackBytes()] * pieces.byte_fallback, decoders.Fuse()]
    if settings.add_dummy_prefix:
        normalizers += [preprocessing.Replace(Regex(rf"\A{SPACE_MARKER}"), 2 * SPACE_MARKER)] * is_legacy
        splitters.append(preprocessing.Metaspace(prepend="always" if is_legacy else "first", split=False))
        decoding.append(decoders.StripToken(" ", 1, 0))
    if user_defined:
        splitters.append(
            preprocessing.Split(Regex("|".join(map(re.escape, sorted(user_defined, key=len, reverse=True)))))
        )
    return Pipeline(model, normalizers=tuple(normalizers), splitters=tuple(splitters), decoders=tuple(decoding))


def _charsmap(proto: Any) -> tuple[preprocessing.Normalizer, ...]:
    return (preprocessing.Precompiled(rules),) if (rules := proto.normalizer.precompiled_charsmap) else ()


def _merges(texts: list[str], ids: Mapping[str, int], size: int) -> Merges:
    """Every way to make each text from two tokens. The shorter left part comes first."""
    triples = array("I")
    for text in texts:
        for cut in range(1, len(text)):
            if text[:cut] in ids and text[cut:] in ids:
                triples.extend((ids[text[:cut]], ids[text[cut:]], ids[text]))
    return Merges.listed(size, triples)

"""A SentencePiece .model as transformers converts it, for a folder that has no tokenizer.json."""

import re
from array import array
from collections.abc import Mapping
from typing import Any

from tokenserve.engine import Merges, Vocabulary, decoders, steps
from tokenserve.engine.pipeline import AddedToken, Bpe, Pipeline, Unigram
from tokenserve.engine.steps import SPACE_MARKER, Regex
from tokenserve.formats.auto_tokenizer.added_tokens import MAX_NUMBERED
from tokenserve.formats.sentencepiece import Pieces
from tokenserve.formats.sentencepiece_proto import CONTROL, NORMAL, USER_DEFINED


def reserved(pieces: Pieces, *types: int) -> list[AddedToken]:
    return [AddedToken(pieces.texts[id], -1, special=pieces.types[id] == CONTROL) for id in pieces.ids_of(*types)]


def for_bpe_class(pieces: Pieces) -> Pipeline:
    """Merges go by the id of what they make, not by its score."""
    ids = {text: id for id, text in enumerate(pieces.texts)}
    return Pipeline(Bpe(pieces.vocabulary, _merges(list(ids), ids, len(ids))))


def for_t5(proto: Any, pieces: Pieces, extra_ids: int) -> Pipeline:
    sentinels = [f"<extra_id_{number}>" for number in reversed(range(min(extra_ids, MAX_NUMBERED)))]
    scores = pieces.scores + array("d", [0] * len(sentinels))
    vocabulary = Vocabulary(text.encode() for text in (*pieces.texts, *sentinels))
    model = Unigram(vocabulary, scores, pieces.unknown_id, min(scores) - Unigram.UNKNOWN_PENALTY)
    return Pipeline(model, normalizers=_charsmap(proto))


def without_class(proto: Any, pieces: Pieces, is_legacy: bool) -> Pipeline:
    """A BPE model whose folder gets no class of its own, as Mistral's do."""
    settings, user_defined = proto.normalizer, [pieces.texts[id] for id in pieces.ids_of(USER_DEFINED)]
    normal = {pieces.texts[id]: id for id in pieces.ids_of(NORMAL)}
    ranked = sorted(normal, key=lambda text: -pieces.scores[normal[text]])
    merges = _merges(ranked, normal, len(pieces.texts))
    model = Bpe(pieces.vocabulary, merges, False, bool(user_defined), pieces.unknown_id, True, pieces.byte_fallback)
    normalizers: list[steps.Normalizer] = [*_charsmap(proto)]
    if settings.remove_extra_whitespaces:
        normalizers += [steps.Replace(Regex(r"\A +| +\z"), ""), steps.Replace(Regex(" {2,}"), " ")]
    if settings.escape_whitespaces:
        normalizers.append(steps.Replace(" ", SPACE_MARKER))
    splitters: list[steps.Splitter] = []
    decoding: list[decoders.Decoder] = [decoders.ReplaceInToken(SPACE_MARKER, " ")]
    decoding += [*[decoders.JoinFallbackBytes()] * pieces.byte_fallback, decoders.Fuse()]
    if settings.add_dummy_prefix:
        normalizers += [steps.Replace(Regex(rf"\A{SPACE_MARKER}"), 2 * SPACE_MARKER)] * is_legacy
        splitters.append(steps.Metaspace(prepend="always" if is_legacy else "first", split=False))
        decoding.append(decoders.StripToken(" ", 1, 0))
    if user_defined:
        splitters.append(steps.Split(Regex("|".join(map(re.escape, sorted(user_defined, key=len, reverse=True))))))
    return Pipeline(model, normalizers=tuple(normalizers), splitters=tuple(splitters), decoders=tuple(decoding))


def _charsmap(proto: Any) -> tuple[steps.Normalizer, ...]:
    return (steps.Precompiled(rules),) if (rules := proto.normalizer.precompiled_charsmap) else ()


def _merges(texts: list[str], ids: Mapping[str, int], size: int) -> Merges:
    """Every way to make each text from two tokens. The shorter left part comes first."""
    triples = array("I")
    for text in texts:
        for cut in range(1, len(text)):
            if text[:cut] in ids and text[cut:] in ids:
                triples.extend((ids[text[:cut]], ids[text[cut:]], ids[text]))
    return Merges.listed(size, triples)

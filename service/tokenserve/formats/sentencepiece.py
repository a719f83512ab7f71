"""SentencePiece's .model files, BPE and Unigram, as sentencepiece 0.2.3 reads them."""

import math
from array import array
from dataclasses import replace
from typing import Any

from tokenserve.engine import Merges
from tokenserve.engine.decoders import SentencePieceDecoder
from tokenserve.engine.pipeline import AddedToken, Bpe, Pipeline, Unigram, to_float32
from tokenserve.engine.post_processor import PostProcessor, surrounding
from tokenserve.engine.preprocessing import SPACE_MARKER, SentencePieceNormalizer
from tokenserve.errors import UnsupportedVocabulary, excerpt
from tokenserve.formats.auto_tokenizer.converting import converted
from tokenserve.formats.file_set import VocabularyFile
from tokenserve.formats.mistral import sentencepiece_chat_format, sentencepiece_image_settings
from tokenserve.formats.model_files import ModelFiles
from tokenserve.formats.sentencepiece_proto import (
    BPE,
    BYTE,
    CONTROL,
    NORMAL,
    UNIGRAM,
    UNKNOWN,
    UNUSED,
    USER_DEFINED,
    Pieces,
    parse_model,
)


def load(file: VocabularyFile) -> ModelFiles:
    proto, config = parse_model(file.data), file.folder_config()
    if config and (pipeline := converted(proto, config)):
        follows = file.files.settle_remote_code(config)
        return file.describe("sentencepiece", config.apply(pipeline), follows, config)
    if config and (config.present or file.path.name == "sentencepiece.bpe.model"):
        raise UnsupportedVocabulary(
            "without a tokenizer.json, this folder's ids cannot be matched to transformers'",
            remedy=f"to get sentencepiece's own ids, load {file.path} itself",
            param=str(file.path),
        )
    model = file.describe("sentencepiece", _pipeline(proto), "sentencepiece")
    name = file.path.name
    return replace(model, chat_format=sentencepiece_chat_format(name), images=sentencepiece_image_settings(name))


def _pipeline(proto: Any) -> Pipeline:
    if proto.trainer.model_type not in (BPE, UNIGRAM):
        raise UnsupportedVocabulary("SentencePiece's word and char models are not supported, only BPE and Unigram")
    pieces = Pieces(proto)
    is_bpe, user_ids = proto.trainer.model_type == BPE, pieces.ids_of(USER_DEFINED)
    protected = tuple(pieces.texts[id] for id in user_ids)
    added = [AddedToken(pieces.texts[id], id) for id in pieces.ids_of(UNKNOWN, CONTROL)]
    if is_bpe:
        # BPE takes these out of the normalized text before it merges; Unigram only gives them a good score.
        added += [AddedToken(pieces.texts[id], id, special=False, normalized=True, verbatim=True) for id in user_ids]
    settings, denormalizer = proto.normalizer, proto.denormalizer
    decoder = SentencePieceDecoder(
        frozenset(pieces.ids_of(CONTROL)),
        frozenset(pieces.ids_of(BYTE)),
        proto.trainer.unk_surface.decode(errors="replace"),
        drops_first_space=settings.add_dummy_prefix or settings.remove_extra_whitespaces,
        drops_leading_spaces=settings.remove_extra_whitespaces,
        denormalizer=_normalizer(denormalizer, (), False) if denormalizer.precompiled_charsmap else None,
    )
    return Pipeline(
        _bpe(pieces) if is_bpe else _unigram(pieces),
        added_tokens=tuple(added),
        normalizers=(_normalizer(settings, protected, proto.trainer.treat_whitespace_as_suffix),),
        post_processor=_post_processor(pieces, proto.trainer),
        decoders=(decoder,),
    )


def _normalizer(settings: Any, protected: tuple[str, ...], as_suffix: bool) -> SentencePieceNormalizer:
    return SentencePieceNormalizer(
        settings.precompiled_charsmap,
        protected,
        space=SPACE_MARKER if settings.escape_whitespaces else " ",
        dummy_prefix=settings.add_dummy_prefix and not as_suffix,
        dummy_suffix=settings.add_dummy_prefix and as_suffix,
        collapse_spaces=settings.remove_extra_whitespaces,
    )


def _post_processor(pieces: Pieces, trainer: Any) -> PostProcessor:
    """The file does not say which its model wants. Llama, Mistral and Gemma want BOS; T5, which has none, EOS."""
    found = [pieces.vocabulary.id_of(piece) for piece in (trainer.bos_piece, trainer.eos_piece)]
    bos, eos = ([id] if id is not None and pieces.types[id] == CONTROL else [] for id in found)
    return surrounding(before=bos) if bos else surrounding(after=eos)


def _unigram(pieces: Pieces) -> Unigram:
    scores = array("d", pieces.scores)
    lowest = min((scores[id] for id in pieces.ids_of(NORMAL)), default=0.0)
    for id in pieces.ids_of(USER_DEFINED):
        scores[id] = to_float32(0.1 * (len(pieces.texts[id].encode()) - 1))
    return Unigram(
        pieces.vocabulary,
        scores,
        pieces.unknown_id,
        to_float32(lowest - Unigram.UNKNOWN_PENALTY),
        pieces.byte_fallback,
        sentencepiece=True,
        unmatchable=frozenset(pieces.ids_of(UNKNOWN, CONTROL, UNUSED, BYTE)),
    )


def _bpe(pieces: Pieces) -> Bpe:
    normal = {pieces.texts[id] for id in pieces.ids_of(NORMAL)}
    frozen = {pieces.texts[id] for id in pieces.ids_of(USER_DEFINED)}
    for text, kind in zip(pieces.texts, pieces.types, strict=True):
        if kind not in (NORMAL, USER_DEFINED) and len(text) == 1 and text != "\0":
            raise UnsupportedVocabulary(f"a BPE model that reserves the character {excerpt(text)} is not supported")
        if kind == UNUSED and any(text[:cut] in normal and text[cut:] in normal for cut in range(1, len(text))):
            raise UnsupportedVocabulary(f"a BPE model that merges into the unused {excerpt(text)} is not supported")
    if missing := set("".join(normal)) - normal - frozen:
        raise UnsupportedVocabulary(f"a BPE model that has {excerpt(min(missing))} only within pieces is not supported")

    # Higher scores merge first, and sentencepiece orders -0.0 after 0.0.
    orders = [(-score, -math.copysign(1, score)) for score in pieces.scores]
    rank_of = {order: rank for rank, order in enumerate(sorted(set(orders)))}
    ranks = [rank_of[order] if kind == NORMAL else -1 for order, kind in zip(orders, pieces.types, strict=True)]
    return Bpe(
        pieces.vocabulary,
        Merges.ranked(pieces.vocabulary, ranks),
        unknown_id=pieces.unknown_id,
        fuse_unknown=True,
        byte_fallback=pieces.byte_fallback,
    )

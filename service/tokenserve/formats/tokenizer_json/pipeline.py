"""tokenizer.json, as tokenizers 0.23 reads it. Stored padding, truncation and dropout are ignored."""

import re
from array import array
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from tokenserve.engine import Merges, Vocabulary
from tokenserve.engine.byte_level import ALPHABET, FALLBACK_TOKENS
from tokenserve.engine.pipeline import AddedToken, Algorithm, Bpe, Pipeline, Unigram, WordPiece
from tokenserve.errors import InvalidVocabulary, UnsupportedVocabulary, excerpt
from tokenserve.formats.fields import Json, checked_id, get, get_optional, parse_json, vocabulary_from
from tokenserve.formats.padding import with_stored_padding
from tokenserve.formats.tokenizer_json import component_readers

NUMBER = re.compile(r"(-?)(\d+)\.?(\d*)(?:[eE](.+))?")
MAX_SCORE = 1e30


def read_tokenizer_json(document: Json) -> Pipeline:
    if (version := get(document, "version", str, "1.0")) != "1.0":
        raise UnsupportedVocabulary(f"tokenizer.json version {excerpt(version)} is not supported")
    model = _read_model(get(document, "model", dict))
    pipeline = Pipeline(
        model,
        with_added_tokens(model, (), map(read_added_token, get(document, "added_tokens", list, []))),
        component_readers.read_normalizers(document.get("normalizer")),
        component_readers.read_splitters(document.get("pre_tokenizer")),
        component_readers.read_post_processor(document.get("post_processor")),
        component_readers.read_decoders(document.get("decoder")),
    )
    return with_stored_padding(pipeline, document)


def with_scores_as_tokenizers_reads_them(text: str, document: Json) -> Json:
    """Its JSON parser can be one bit off, and that bit decides between splits that otherwise tie."""
    if not isinstance(get(document, "model", dict).get("vocab"), list):
        return document
    reparsed: Json = parse_json(text, parse_like_serde)
    return reparsed


def rescored(pipeline: Pipeline) -> Pipeline:
    """A Unigram pipeline whose scores Python's parser read, with the scores that tokenizers would have read."""
    assert isinstance(pipeline.model, Unigram)
    scores = array("d", (parse_like_serde(repr(score)) for score in pipeline.model.scores))
    unknown_score = min(scores) - Unigram.UNKNOWN_PENALTY
    return replace(pipeline, model=replace(pipeline.model, scores=scores, unknown_score=unknown_score))


def parse_like_serde(number: str) -> float:
    """
    >>> parse_like_serde("-2.0122928619384766")
    -2.012292861938477
    """
    sign, whole, fraction, exponent = NUMBER.fullmatch(number).groups()  # type: ignore[union-attr]
    digits = (whole + fraction).lstrip("0")
    kept = digits[:20] if int(digits[:20] or 0) < 1 << 64 else digits[:19]
    power = int(exponent or 0) - len(fraction) + len(digits) - len(kept)
    if abs(power) > 308:
        return float(number)
    value, scale = float(int(kept or 0)), float(f"1e{abs(power)}")
    return (value * scale if power >= 0 else value / scale) * (-1 if sign else 1)


def read_added_token(fields: object) -> AddedToken:
    """The id is left for with_added_tokens."""
    special = get(fields, "special", bool, False)
    normalized = get(fields, "normalized", bool, not special)
    flags = (get(fields, name, bool, False) for name in ("single_word", "lstrip", "rstrip"))
    return AddedToken(get(fields, "content", str), -1, special, normalized, *flags)


def with_added_tokens(
    model: Algorithm, present: Iterable[AddedToken], new: Iterable[AddedToken]
) -> tuple[AddedToken, ...]:
    """tokenizers disregards an added token's stored id: it has the model's, or else the next free one."""
    tokens = {token.content: token for token in present}
    size = len(model.vocabulary) - (0 if isinstance(model, Unigram) else len(model.vocabulary.gaps()))
    next_id = max(size, max((token.id + 1 for token in tokens.values()), default=0))
    for token in new:
        if old := tokens.get(token.content):
            tokens[token.content] = replace(token, id=old.id, special=token.special or old.special)
        elif token.content:
            id = model.vocabulary.id_of(token.content.encode())
            if id is None:
                id, next_id = checked_id(next_id), next_id + 1
            tokens[token.content] = replace(token, id=id)
    return tuple({token.id: token for token in tokens.values()}.values())


def _read_model(fields: Json) -> Algorithm:
    implied = "BPE" if "merges" in fields else "Unigram" if isinstance(fields.get("vocab"), list) else "WordPiece"
    match kind := get(fields, "type", str, implied):
        case "BPE":
            return _read_bpe(fields)
        case "Unigram":
            return _read_unigram(fields)
        case "WordPiece":
            ids = get(fields, "vocab", dict)
            return WordPiece(
                vocabulary_from(ids),
                unknown_id_in(ids, get(fields, "unk_token", str)),
                get(fields, "continuing_subword_prefix", str),
                get(fields, "max_input_chars_per_word", int),
            )
    raise UnsupportedVocabulary(f"the model {excerpt(kind)} is not supported; it must be BPE, WordPiece or Unigram")


def unknown_id_in(ids: Mapping[str, int], token: str) -> int:
    if token not in ids:
        raise InvalidVocabulary(f"the unknown token {excerpt(token)} is not in the vocabulary")
    return ids[token]


def _read_bpe(fields: Json) -> Bpe:
    ids, prefix = get(fields, "vocab", dict), get(fields, "continuing_subword_prefix", str, "")
    vocabulary, unknown = vocabulary_from(ids), get(fields, "unk_token", str, "")
    byte_fallback = get(fields, "byte_fallback", bool, False)
    # Some byte-level files name an unknown token that they lack, and never need.
    if unknown and unknown not in ids and not _covers_all_bytes(ids, byte_fallback):
        unknown_id_in(ids, unknown)
    return Bpe(
        vocabulary,
        merges_from(get(fields, "merges", list), ids, len(vocabulary), prefix),
        whole_words=get(fields, "ignore_merges", bool, False),
        unknown_id=ids.get(fields.get("unk_token")),
        fuse_unknown=get(fields, "fuse_unk", bool, False),
        byte_fallback=byte_fallback,
        prefix=prefix,
        suffix=get(fields, "end_of_word_suffix", str, ""),
    )


def _covers_all_bytes(ids: Mapping[str, int], byte_fallback: bool) -> bool:
    return all(spelling in ids for spelling in (FALLBACK_TOKENS if byte_fallback else ALPHABET))


def merges_from(merges: Iterable[Any], ids: Mapping[str, int], size: int, prefix: str = "") -> Merges:
    """Each merge is a pair, or two tokens with a space between them."""
    triples = array("I")
    for number, merge in enumerate(merges, 1):
        if isinstance(merge, str) and merge.startswith("#version"):
            continue
        try:
            left, right = merge.split(" ") if isinstance(merge, str) else merge
            if not right.startswith(prefix):
                raise UnsupportedVocabulary(f"merge {number:,} does not end in a continuation, which is not supported")
            triples.extend((ids[left], ids[right], ids[left + right[len(prefix) :]]))
        except KeyError as error:
            raise InvalidVocabulary(f"merge {number:,} needs {excerpt(error.args[0])}, which is not a token") from None
        except (ValueError, TypeError, AttributeError):
            raise InvalidVocabulary(f"merge {number:,} is not a pair of tokens: {excerpt(merge)}") from None
    return Merges.listed(size, triples)


def _read_unigram(fields: Json) -> Unigram:
    entries, unknown_id = get(fields, "vocab", list), get_optional(fields, "unk_id", int)
    try:
        vocabulary = Vocabulary(piece.encode() for piece, _ in entries)
        scores = array("d", [score for _, score in entries])
    except (ValueError, TypeError, AttributeError):
        raise InvalidVocabulary("vocab should be a list of pieces, each with its score") from None
    if not scores or (unknown_id or 0) >= len(scores):
        raise InvalidVocabulary("unk_id is outside the vocabulary" if scores else "the vocabulary is empty")
    check_scores(scores)
    byte_fallback = get(fields, "byte_fallback", bool, False)
    return Unigram(vocabulary, scores, unknown_id, min(scores) - Unigram.UNKNOWN_PENALTY, byte_fallback)


def check_scores(scores: Iterable[float]) -> None:
    if not all(abs(score) < MAX_SCORE for score in scores):
        raise InvalidVocabulary("a piece's score is not a number of ordinary size")

"""Ids to text. Most decoders come down to a table of each id's bytes, which a kernel joins."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import takewhile

from tokenserve.base.frozen import frozen
from tokenserve.engine import byte_level, gil_slices
from tokenserve.engine.decoders import (
    CloseSpaces,
    Fuse,
    JoinFallbackBytes,
    LlamaCppDecoder,
    SentencePieceDecoder,
    TokenDecoder,
    TokenRule,
    UnspellBytes,
    fallback_byte,
)
from tokenserve.engine.kernels.decoder import IdDecoder
from tokenserve.engine.kernels.tables.vocabulary import Vocabulary
from tokenserve.engine.pipeline import Algorithm, Bpe, Pipeline, Unigram, unspelled_vocabulary
from tokenserve.engine.planner import normalizing
from tokenserve.engine.preprocessing import SPACE_MARKER
from tokenserve.errors import ReplyTooLarge, UnknownId

# The text of an id at the start, where it differs from the table's, and whether the start goes on.
Opening = Callable[[int], tuple[str, bool] | None]

NO_LIMIT = 1 << 40


@frozen
class Rewrite:
    rewrite: Callable[[str], str]

    def decode(self, tokens: list[str]) -> list[str]:
        return [self.rewrite(gil_slices.join(tokens))]


@frozen
class Decoding:
    id_decoder: IdDecoder
    opening: Opening | None = None
    byte_ids: frozenset[int] = frozenset()
    bad_byte_spoils_run: bool = False
    then: Sequence[TokenDecoder | Rewrite] = ()  # Applied to the joined text or, if not `joins`, to the tokens.
    joins: bool = True
    opens_before_skipping: bool = False  # A special token that is skipped still counts as the start.

    def decode(self, ids: Iterable[int], skip_special: bool, max_bytes: int = NO_LIMIT) -> str:
        if skip_special and self.opens_before_skipping:
            ids = self.select(ids, False)
            if not self.select(ids[:1], True):
                return replace(self, opening=None).decode_selected(self.select(ids, True), max_bytes)
        return self.decode_selected(self.select(ids, skip_special), max_bytes)

    def select(self, ids: Iterable[int], skip_special: bool) -> "array[int]":
        """The ids as a new array, without the special ones if asked. Raises UnknownId for any other value."""
        # The kernel needs the GIL to read Python's integers, but not to read an array of its own type.
        if (type(ids) is list and len(ids) <= gil_slices.ITEMS) or (isinstance(ids, array) and ids.typecode == "I"):
            return self.id_decoder.select(ids, skip_special)
        selected, position = array("I"), 0
        try:
            for portion in gil_slices.sliced(ids):
                selected += self.id_decoder.select(portion, skip_special)
                position += len(portion)
        except UnknownId as error:
            raise UnknownId(error.id, position=position + error.position) from None
        return selected

    def decode_selected(self, ids: "array[int]", max_bytes: int = NO_LIMIT) -> str:
        if self.joins:
            tokens = [self._join(ids, max_bytes)]
        elif self.id_decoder.measure(ids) > max_bytes:
            raise ReplyTooLarge(limit=max_bytes)
        else:
            tokens = gil_slices.map_distinct(lambda id: self.id_decoder.surface(id).decode(), ids)
        for decoder in self.then:
            tokens = decoder.decode(tokens)
        return tokens[0] if len(tokens) == 1 else gil_slices.join(tokens)

    def _join(self, ids: "array[int]", max_bytes: int) -> str:
        text, start, goes_on = "", 0, True
        while self.opening and goes_on and start < len(ids) and (opened := self.opening(ids[start])):
            (text, goes_on), start = opened, start + 1
        rest = self.id_decoder.join(ids, start, max_bytes)
        return gil_slices.join([text, rest]) if text else rest


def plan_decoding(pipeline: Pipeline, added: dict[int, str]) -> Decoding:
    """`added` has the added tokens' spellings, normalized where the token is."""
    model, vocabulary = pipeline.model, pipeline.model.vocabulary
    contents = {token.content for token in pipeline.added_tokens if token.special}
    # tokenizers tells a special token by its spelling, so one that normalizing changes is never skipped.
    special_ids = [id for id, spelling in added.items() if spelling in contents]
    if isinstance(model, Unigram):  # Only these can list a spelling twice.
        spelled = {added[id].encode() for id in special_ids}
        alike = model.derived("specials", lambda: [id for id, t in enumerate(vocabulary) if t in spelled], spelled)
        special_ids += [id for id in alike if id not in added]
    added_bytes = {id: spelling.encode() for id, spelling in added.items()}
    decoders: list[TokenDecoder] = []
    for decoder in pipeline.decoders:
        if isinstance(decoder, SentencePieceDecoder):
            return _plan_sentencepiece(decoder, pipeline, special_ids)
        if isinstance(decoder, LlamaCppDecoder):
            return _plan_llama_cpp(decoder, pipeline, added_bytes, special_ids)
        decoders.append(decoder)

    if isinstance(model, Bpe) and model.raw_bytes:
        return Decoding(IdDecoder(vocabulary, added_bytes, special_ids, (), False))
    if decoders and isinstance(decoders[0], UnspellBytes):
        raw = unspelled_vocabulary(model)
        overrides = {id: token for id in raw.gaps() if (token := vocabulary.token(id)) is not None}
        overrides |= {id: byte_level.unspell(spelling) for id, spelling in added.items()}
        return Decoding(IdDecoder(raw, overrides, special_ids, (), False), then=decoders[1:])

    rules = [
        rule for rule in takewhile(lambda rule: isinstance(rule, TokenRule), decoders) if isinstance(rule, TokenRule)
    ]
    rest = decoders[len(rules) :]
    first_apart = any(rule.treats_first_apart for rule in rules)
    falls_back = bool(rest) and isinstance(rest[0], JoinFallbackBytes) and not first_apart
    rest = rest[falls_back:]
    if rest and not isinstance(rest[0], Fuse | CloseSpaces):
        return Decoding(IdDecoder(vocabulary, added_bytes, special_ids, (), False), then=decoders, joins=False)

    def text_of(id: int, token: bytes | None, first: bool) -> str:
        text = added[id] if id in added else (token or b"").decode()
        for rule in rules:
            text = rule.rewrite(text, first)
        return text

    def build() -> tuple[Vocabulary, dict[int, bytes], frozenset[int]]:
        byte_ids = set()

        def surface(id: int, token: bytes | None) -> bytes:
            text = text_of(id, token, False)
            if falls_back and (byte := fallback_byte(text)) is not None:
                byte_ids.add(id)
                return bytes([byte])
            return text.encode()

        surfaces = Vocabulary(None if token is None else surface(id, token) for id, token in enumerate(vocabulary))
        return surfaces, {id: surface(id, None) for id in added}, frozenset(byte_ids)

    surfaces, overrides, byte_ids = model.derived("surfaces", build, (rules, falls_back, added))
    return Decoding(
        IdDecoder(surfaces, overrides, special_ids, byte_ids, True),
        opening=(lambda id: (text_of(id, vocabulary.token(id), True), False)) if first_apart else None,
        byte_ids=byte_ids,
        bad_byte_spoils_run=True,
        then=[decoder for decoder in rest if not isinstance(decoder, Fuse)],
    )


def _with_spaces(model: Algorithm) -> Vocabulary:
    marker = SPACE_MARKER.encode()
    return model.derived("spaced", lambda: Vocabulary(t and t.replace(marker, b" ") for t in model.vocabulary))


def _fallback_bytes(vocabulary: Vocabulary, ids: Iterable[int]) -> dict[int, bytes]:
    """The byte that each token such as <0x0A> stands for."""
    return {id: bytes([int((vocabulary.token(id) or b"")[3:5], 16)]) for id in ids}


def _plan_llama_cpp(
    decoder: LlamaCppDecoder, pipeline: Pipeline, added: dict[int, bytes], special_ids: list[int]
) -> Decoding:
    vocabulary = pipeline.model.vocabulary
    surfaces = unspelled_vocabulary(pipeline.model) if decoder.byte_level else _with_spaces(pipeline.model)
    overrides = {id: vocabulary.token(id) or b"" for id in surfaces.gaps()} | dict.fromkeys(decoder.silent_ids, b"")
    overrides |= _fallback_bytes(vocabulary, decoder.byte_ids)
    id_decoder = IdDecoder(surfaces, overrides | added, special_ids, (), False)

    def opening(id: int) -> tuple[str, bool] | None:
        surface = id_decoder.surface(id)
        return (surface[1:].decode(errors="replace"), False) if surface.startswith(b" ") else None

    return Decoding(
        id_decoder,
        opening=opening if decoder.drops_first_space else None,
        then=[each for each in pipeline.decoders if isinstance(each, CloseSpaces)],
        opens_before_skipping=decoder.drops_first_space and not decoder.starts_after_skipping,
    )


def _plan_sentencepiece(decoder: SentencePieceDecoder, pipeline: Pipeline, special_ids: list[int]) -> Decoding:
    vocabulary, marker = pipeline.model.vocabulary, SPACE_MARKER.encode()
    overrides = dict.fromkeys(decoder.control_ids, b"") | _fallback_bytes(vocabulary, decoder.byte_ids)
    if pipeline.model.unknown_id is not None:
        overrides[pipeline.model.unknown_id] = decoder.unknown_surface.encode()
    id_decoder = IdDecoder(_with_spaces(pipeline.model), overrides, special_ids, decoder.byte_ids, False)

    def opening(id: int) -> tuple[str, bool] | None:
        if id in overrides:
            return None if overrides[id] else ("", True)
        text = (vocabulary.token(id) or b"").removeprefix(marker).replace(marker, b" ").decode()
        return text, not text and decoder.drops_leading_spaces

    return Decoding(
        id_decoder,
        opening=opening if decoder.drops_first_space else None,
        byte_ids=decoder.byte_ids,
        then=[Rewrite(normalizing([decoder.denormalizer]))] if decoder.denormalizer else [],
    )

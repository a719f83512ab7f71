"""Why each word split as it did, worked out by the plain models."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import groupby

from tokenserve.base.frozen import frozen
from tokenserve.engine import byte_level, reference_models
from tokenserve.engine.pipeline import Bpe, Pipeline, Unigram, WordPiece, to_float32
from tokenserve.engine.planner import reads_bytes
from tokenserve.errors import UnencodableText


@dataclass(frozen=True, slots=True)
class MergeStep:
    left: str
    right: str
    result: str
    rank: int


@dataclass(frozen=True, slots=True)
class ScoredSplit:
    pieces: list[str]
    ids: list[int]
    score: float  # The logarithm of the probability, which itself is 0 for a long text.
    probability: float


@dataclass(frozen=True, slots=True)
class ExplainedWord:
    """`rule` is added_token, whole_word, merges, longest_matches, unknown_word or best_splits."""

    word: str
    rule: str
    ids: list[int]
    pieces: list[str]
    symbols: list[str] = field(default_factory=list)
    merges: list[MergeStep] = field(default_factory=list)
    matches: list[str] = field(default_factory=list)
    splits: list[ScoredSplit] = field(default_factory=list)
    texts: dict[str, str] = field(default_factory=dict)  # For a byte-level word beyond ASCII: what each spelling means.


def explain(
    pipeline: Pipeline,
    words: Iterable[tuple[bytes, int | None]],
    spell: Callable[[Iterable[int]], list[str]],
    nbest: int,
    parse_special_tokens: bool,
) -> list[ExplainedWord]:
    on_bytes = reads_bytes(pipeline)
    special = frozenset(token.id for token in pipeline.added_tokens if token.special) - {pipeline.model.unknown_id}
    explained = []
    for raw, added_id in words:
        if added_id is not None:
            explained.append(ExplainedWord(raw.decode(), "added_token", [added_id], spell([added_id])))
            continue
        word = byte_level.spell(raw) if on_bytes else raw.decode()
        result = _Explainer(pipeline, spell, nbest, frozenset()).explain(word)
        if not parse_special_tokens and special.intersection(result.ids):
            result = _Explainer(pipeline, spell, nbest, special).explain(word)
        explained.append(replace(result, texts=_texts(result)) if on_bytes and not raw.isascii() else result)
    return explained


def _texts(word: ExplainedWord) -> dict[str, str]:
    spellings = [*word.symbols, *(merge.result for merge in word.merges), *word.pieces]
    return {spelling: byte_level.unspell(spelling).decode(errors="backslashreplace") for spelling in spellings}


@frozen
class _Explainer:
    pipeline: Pipeline
    spell: Callable[[Iterable[int]], list[str]]
    nbest: int
    hidden: frozenset[int]

    def explain(self, word: str) -> ExplainedWord:
        match model := self.pipeline.model:
            case Bpe():
                return self.merges(model, word)
            case WordPiece():
                return self.matches(model, word)
            case Unigram():
                return self.splits(model, word)

    def id_of(self, piece: str) -> int | None:
        model = self.pipeline.model
        raw = isinstance(model, Bpe) and model.raw_bytes
        id = model.vocabulary.id_of(byte_level.unspell(piece) if raw else piece.encode())
        return None if id in self.hidden or (isinstance(model, Unigram) and id in model.unmatchable) else id

    def byte_ids(self, model: Bpe | Unigram, text: str) -> list[int]:
        found = [model.vocabulary.id_of(byte_level.FALLBACK_TOKENS[byte].encode()) for byte in text.encode()]
        return [id for id in found if id is not None] if model.byte_fallback and None not in found else []

    def merges(self, model: Bpe, word: str) -> ExplainedWord:
        def join(pair: tuple[int, int]) -> tuple[int, int] | None:
            joined = model.merges.get(pair)
            return None if joined and joined[1] in self.hidden else joined

        symbols = self.symbols(model, word)
        ids, steps = reference_models.merge(symbols, join)
        if model.whole_words and (whole := self.id_of(word)) is not None and ids != [whole]:
            return ExplainedWord(word, "whole_word", [whole], self.spell([whole]))
        merges = []
        for step in steps:
            left, right, made = self.spell([step.left, step.right, step.made])
            merges.append(MergeStep(left, right, made, step.rank))
        return ExplainedWord(word, "merges", ids, self.spell(ids), symbols=self.spell(symbols), merges=merges)

    def symbols(self, model: Bpe, word: str) -> list[int]:
        symbols: list[int] = []
        waiting: list[int] = []
        for at, char in enumerate(word):
            spelled = (model.prefix if at else "") + char + (model.suffix if at == len(word) - 1 else "")
            if (id := self.id_of(spelled)) is not None:
                symbols, waiting = [*symbols, *waiting, id], []
            elif fallback := self.byte_ids(model, spelled):
                symbols += fallback
            elif model.unknown_id is not None:
                symbols += [] if model.fuse_unknown else waiting
                waiting = [model.unknown_id]
        return symbols + waiting

    def matches(self, model: WordPiece, word: str) -> ExplainedWord:
        matches, rest = list[str](), word
        if len(word) <= model.max_word_chars:
            matches, rest = reference_models.longest_matches(
                word, model.prefix, lambda piece: self.id_of(piece) is not None
            )
        ids = [model.unknown_id] if rest else [id for id in map(self.id_of, matches) if id is not None]
        return ExplainedWord(word, "unknown_word" if rest else "longest_matches", ids, self.spell(ids), matches=matches)

    def splits(self, model: Unigram, word: str) -> ExplainedWord:
        def score_of(piece: str) -> float | None:
            return None if (id := self.id_of(piece)) is None else model.scores[id]

        rounded = to_float32 if model.sentencepiece else float
        longest = model.vocabulary.longest
        splits: list[ScoredSplit] = []
        for score, pieces in reference_models.best_splits(
            word, score_of, model.unknown_score, self.nbest, longest, rounded
        ):
            if (ids := self.unigram_ids(model, pieces, strict=not splits)) is not None:
                splits.append(ScoredSplit(self.spell(ids), ids, score, math.exp(min(score, 700))))
        return ExplainedWord(word, "best_splits", splits[0].ids, splits[0].pieces, splits=splits)

    def unigram_ids(self, model: Unigram, pieces: list[str], strict: bool) -> list[int] | None:
        ids: list[int] = []
        for unknown, run in groupby(pieces, lambda piece: self.id_of(piece) in (None, model.unknown_id)):
            for piece in ["".join(run)] if unknown else run:
                if (id := self.id_of(piece)) is not None and not (unknown and model.sentencepiece):
                    ids.append(id)
                elif model.unknown_id is not None:
                    ids += self.byte_ids(model, piece) or [model.unknown_id]
                elif strict:
                    raise UnencodableText(piece[0])
                else:
                    return None
        return ids

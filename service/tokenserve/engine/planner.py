"""Turns a pipeline into a chain of compiled stages, taking only shortcuts that change no id."""

from collections.abc import Callable, Sequence
from functools import cache
from operator import attrgetter

from tokenserve.engine import byte_level, preprocessing, unicode
from tokenserve.engine.kernels.chain.added import AddedTokens
from tokenserve.engine.kernels.chain.stage import Stage
from tokenserve.engine.kernels.encoder import Encoder
from tokenserve.engine.kernels.models import unigram, wordpiece
from tokenserve.engine.kernels.models.bpe import encoders as bpe
from tokenserve.engine.kernels.models.word_encoder import WordEncoder
from tokenserve.engine.kernels.split.merge_boundaries import MergeBoundarySplitter
from tokenserve.engine.kernels.tables.char_classes import CharClasses
from tokenserve.engine.kernels.tables.trie import Trie
from tokenserve.engine.kernels.tables.vocabulary import Vocabulary
from tokenserve.engine.pipeline import AddedToken, Algorithm, Bpe, Pipeline, Unigram, WordPiece
from tokenserve.engine.stage_builders import normalizer_stages, splitter_stages
from tokenserve.errors import UnsupportedVocabulary, excerpt


def plan_model(pipeline: Pipeline) -> WordEncoder:
    """The last stage. It has the large tables, and is the only one that encoders may share."""
    model, special_ids, on_bytes = pipeline.model, _special_ids_in_model(pipeline), reads_bytes(pipeline)
    stage = _model_stage(model, special_ids, on_bytes)
    stage.fill_cache(model.derived("single ids", stage.single_ids, (special_ids, on_bytes)))
    return stage


def have_same_model_stage(one: Pipeline, other: Pipeline) -> bool:
    return one.model is other.model and all(of(one) == of(other) for of in (_special_ids_in_model, reads_bytes))


def have_same_encoder(one: Pipeline, other: Pipeline) -> bool:
    steps = attrgetter("first_cuts", "added_tokens", "normalizers", "splitters")
    return one.model is other.model and steps(one) == steps(other)


def plan_merge_boundaries(model: Algorithm) -> MergeBoundarySplitter | None:
    if isinstance(model, Bpe) and has_merge_boundaries(model):
        return model.derived("boundaries", lambda: MergeBoundarySplitter(model.vocabulary, model.merges.made_ids()))
    return None


def plan_encoder(
    pipeline: Pipeline,
    added: dict[int, str],
    merge_boundaries: MergeBoundarySplitter | None,
    last: WordEncoder,
    finds_added: bool = True,
) -> Encoder:
    """`added` has the added tokens' spellings, normalized where the token is."""
    stages = [stage for stage in word_stages(pipeline, added) if finds_added or not isinstance(stage, AddedTokens)]
    if merge_boundaries is not None:
        stages.append(merge_boundaries.copy())
    return Encoder(stages, last, _needs_origins(pipeline), _special_places(pipeline))


def word_stages(pipeline: Pipeline, added: dict[int, str]) -> list[Stage]:
    """All that comes before the model."""
    places = _special_places(pipeline)
    return [
        *splitter_stages(pipeline.first_cuts),
        *_added_stages([token for token in pipeline.added_tokens if not token.normalized], added, places),
        *_normalizer_stages(pipeline.normalizers),
        *_added_stages([token for token in pipeline.added_tokens if token.normalized], added, places),
        *splitter_stages(pipeline.splitters, keep_bytes=reads_bytes(pipeline)),
    ]


def added_spellings(pipeline: Pipeline) -> dict[int, str]:
    spellings = {token.id: token.content for token in pipeline.added_tokens}
    if changing := [token for token in pipeline.added_tokens if token.normalized and not token.verbatim]:
        normalize = normalizing(pipeline.normalizers)
        spellings |= {token.id: normalize(token.content) for token in changing}
    return spellings


def normalizing(normalizers: Sequence[preprocessing.Normalizer]) -> Callable[[str], str]:
    encoder = Encoder(_normalizer_stages(normalizers), WordEncoder(Vocabulary([]), None, (), False))
    return lambda text: b"".join(word for word, _ in encoder.words(text)).decode()


def reads_bytes(pipeline: Pipeline) -> bool:
    """Whether the model can take raw bytes, which spares spelling them."""
    model = pipeline.model
    if not isinstance(model, Bpe):
        return False
    if model.raw_bytes:
        return True
    if not pipeline.splitters or not isinstance(pipeline.splitters[-1], preprocessing.ByteLevel):
        return False
    special = {token.content for token in pipeline.added_tokens if token.special}
    complete = all(model.vocabulary.id_of(c.encode()) is not None and c not in special for c in byte_level.ALPHABET)
    return (
        not model.prefix and not model.suffix and (complete or (model.unknown_id is None and not model.byte_fallback))
    )


def _normalizer_stages(normalizers: Sequence[preprocessing.Normalizer]) -> list[Stage]:
    return [stage for step in normalizers for stage in normalizer_stages(step)]


def _special_ids_in_model(pipeline: Pipeline) -> list[int]:
    size = len(pipeline.model.vocabulary)
    return sorted(token.id for token in pipeline.added_tokens if token.special and token.id < size)


def _special_places(pipeline: Pipeline) -> dict[str, int]:
    """An id cannot stand for a special token here, since one id may have two spellings."""
    contents = dict.fromkeys(token.content for token in pipeline.added_tokens if token.special)
    return {content: place for place, content in enumerate(contents)}


def _added_stages(tokens: list[AddedToken], spellings: dict[int, str], places: dict[str, int]) -> list[Stage]:
    rounds = sorted({token.round for token in tokens})
    return [_added_stage([token for token in tokens if token.round == round], spellings, places) for round in rounds]


def _added_stage(tokens: list[AddedToken], spellings: dict[int, str], places: dict[str, int]) -> Stage:
    by_spelling: dict[str, AddedToken] = {}
    for token in tokens:
        spelling = spellings[token.id] if token.normalized else token.content
        if not spelling or spelling in by_spelling:
            fault = "the same text as another" if spelling else "nothing"
            raise UnsupportedVocabulary(f"the added token {excerpt(token.content)} normalizes to {fault}")
        by_spelling[spelling] = token
    return AddedTokens(by_spelling, _word_chars(any(token.single_word for token in tokens)), places)


@cache
def _word_chars(needed: bool) -> CharClasses:
    return CharClasses([(unicode.named("word"), 1)] if needed else [])


def has_merge_boundaries(model: Bpe) -> bool:
    """Whether every character becomes symbols of its own, and merges join only what they spell."""
    if not model.byte_fallback or model.whole_words or model.prefix or model.suffix:
        return False
    byte_ids = [model.vocabulary.id_of(token.encode()) for token in byte_level.FALLBACK_TOKENS]
    # Gemma spells the tab as a token of its own and has no byte token for it.
    return all(
        model.vocabulary.id_of(bytes([byte])) is not None if id is None else not model.merges.takes_part(id)
        for byte, id in enumerate(byte_ids)
    )


def _needs_origins(pipeline: Pipeline) -> bool:
    """Metaspace's "first" asks where a piece came from. Its position says so only in the text as given."""
    for index, step in enumerate(pipeline.splitters):
        if isinstance(step, preprocessing.Metaspace) and step.prepend == "first" and (index or pipeline.normalizers):
            return True
    return False


def _model_stage(model: Algorithm, special_ids: list[int], on_bytes: bool) -> WordEncoder:
    match model:
        case Bpe():
            return (bpe.ByteBpe if on_bytes else bpe.CharBpe)(model, special_ids)
        case WordPiece():
            return wordpiece.WordPiece(model, _trie_of(model), special_ids)
        case Unigram():
            return unigram.Unigram(model, _trie_of(model), special_ids)


def _trie_of(model: WordPiece | Unigram) -> Trie:
    def build() -> Trie:
        if isinstance(model, Unigram) and model.unmatchable:
            return Trie(Vocabulary(None if id in model.unmatchable else t for id, t in enumerate(model.vocabulary)))
        return Trie(model.vocabulary)

    return model.derived("trie", build)

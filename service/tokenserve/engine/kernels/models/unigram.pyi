from collections.abc import Sequence

from tokenserve.engine.kernels.models.word_encoder import WordEncoder
from tokenserve.engine.kernels.tables.vocabulary import Vocabulary

class Unigram(WordEncoder):
    def __init__(
        self,
        vocabulary: Vocabulary,
        matchable: Vocabulary,
        scores: Sequence[float],
        special_ids: list[int],
        unknown_id: int | None,
        unknown_score: float,
        byte_fallback: bool,
        sentencepiece: bool,
    ) -> None: ...

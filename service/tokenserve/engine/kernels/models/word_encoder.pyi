from array import array
from collections.abc import Iterable

from tokenserve.engine.kernels.chain.stage import Stage
from tokenserve.engine.kernels.tables.vocabulary import Vocabulary

class WordEncoder(Stage):
    def __init__(
        self, vocabulary: Vocabulary, unknown_id: int | None, special_ids: Iterable[int], byte_fallback: bool
    ) -> None: ...
    def single_ids(self) -> array[int]: ...
    def fill_cache(self, singles: array[int]) -> None: ...

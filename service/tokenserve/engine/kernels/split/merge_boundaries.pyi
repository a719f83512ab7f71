from collections.abc import Iterable

from tokenserve.engine.kernels.chain.stage import Stage
from tokenserve.engine.kernels.tables.vocabulary import Vocabulary

class MergeBoundarySplitter(Stage):
    def __init__(self, vocabulary: Vocabulary, merged_ids: Iterable[int]) -> None: ...
    def copy(self) -> MergeBoundarySplitter: ...

from array import array
from collections.abc import Sequence

from tokenserve.engine import Vocabulary
from tokenserve.training.kernels.counting import WordCounts

class Lattice:
    def __init__(self, pieces: Vocabulary) -> None: ...
    def expected_counts(self, words: WordCounts, counts: Sequence[float]) -> tuple[array[float], float]: ...
    def losses(self, counts: Sequence[float]) -> array[float]: ...

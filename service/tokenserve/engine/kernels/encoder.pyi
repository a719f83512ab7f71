from array import array

from tokenserve.base.budget import Budget
from tokenserve.engine.kernels.chain.stage import Stage
from tokenserve.engine.kernels.models.word_encoder import WordEncoder
from tokenserve.engine.sampling import Sample

class Encoder:
    uses_regex: bool
    def __init__(self, stages: list[Stage], model: WordEncoder, always_tracks: bool = False) -> None: ...
    def encode(
        self, text: str, parse_special: bool = False, budget: Budget | None = None, sampling: Sample | None = None
    ) -> array[int]: ...
    def count(self, text: str, parse_special: bool = False, budget: Budget | None = None) -> int: ...
    def track(
        self, text: str, parse_special: bool, budget: Budget | None, sampling: Sample | None, with_margins: bool
    ) -> tuple[array[int], array[int], array[int]]: ...
    def words(self, text: str, parse_special: bool = False) -> list[tuple[bytes, int | None]]: ...

from array import array

from tokenserve.base.budget import Budget
from tokenserve.engine.kernels.chain.stage import Stage
from tokenserve.engine.kernels.models.word_encoder import WordEncoder
from tokenserve.engine.sampling import Sample
from tokenserve.engine.special_tokens import ParseSpecial

class Encoder:
    uses_regex: bool
    def __init__(
        self, stages: list[Stage], model: WordEncoder, always_tracks: bool = False, special_places: dict[str, int] = ...
    ) -> None: ...
    def encode(
        self,
        text: str,
        parse_special: ParseSpecial = False,
        budget: Budget | None = None,
        sampling: Sample | None = None,
    ) -> array[int]: ...
    def encode_list(
        self, text: str, parse_special: ParseSpecial = False, budget: Budget | None = None
    ) -> list[int]: ...
    def count(self, text: str, parse_special: ParseSpecial = False, budget: Budget | None = None) -> int: ...
    def track(self, text: str, parse_special: ParseSpecial, budget: Budget | None) -> tuple[array[int], array[int]]: ...
    def words(self, text: str, parse_special: ParseSpecial = False) -> list[tuple[bytes, int | None]]: ...

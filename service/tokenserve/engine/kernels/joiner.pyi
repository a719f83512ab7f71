from array import array
from collections.abc import Collection, Iterable

from tokenserve.engine.kernels.tables.vocabulary import Vocabulary

class Joiner:
    def __init__(
        self,
        surfaces: Vocabulary,
        overrides: dict[int, bytes],
        special_ids: Iterable[int],
        byte_ids: Collection[int],
        spoils_run: bool,
    ) -> None: ...
    def select(self, ids: Iterable[int], skip_special: bool) -> array[int]: ...
    def surface(self, id: int) -> bytes: ...
    def measure(self, ids: array[int]) -> int: ...
    def join(self, ids: array[int], start: int = 0, max_bytes: int = ...) -> str: ...

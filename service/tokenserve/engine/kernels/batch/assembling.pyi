from array import array

from tokenserve.base.budget import Budget
from tokenserve.engine.kernels.batch.encoding import Tokens
from tokenserve.engine.post_processor import Layout

STRATEGIES: tuple[str, ...]

_Optional = array[int] | None

class Assembler:
    def __init__(
        self,
        layout: Layout,
        text_count: int,
        room: int | None,
        truncation: str,
        keeps_end: bool,
        stride: int | None,
        retypes_windows: bool,
        has_type_ids: bool,
        has_sequence_ids: bool,
    ) -> None: ...
    def assemble(
        self, encoded: list[Tokens], nulls: bytearray, budget: Budget | None
    ) -> tuple[array[int], array[int], bytearray, bytearray, _Optional, _Optional, _Optional, _Optional, _Optional]: ...

def uint32_slice(values: array[int], start: int, end: int) -> array[int]: ...

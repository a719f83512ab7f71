from array import array

from tokenserve.base.budget import Budget
from tokenserve.engine.kernels.batch.columns import Rows
from tokenserve.engine.kernels.encoder import Encoder
from tokenserve.engine.sampling import Sample
from tokenserve.engine.special_tokens import ParseSpecial

class Tokens:
    ids: array[int]
    offsets: array[int]
    spans: array[int] | None
    first_spans: array[int] | None
    word_ids: array[int] | None
    def __init__(
        self,
        ids: array[int],
        spans: array[int] | None = None,
        first_spans: array[int] | None = None,
        word_ids: array[int] | None = None,
    ) -> None: ...

def encode_rows(
    encoder: Encoder,
    rows: Rows,
    parse_special: ParseSpecial,
    budget: Budget | None,
    sampling: Sample | None,
    unit: str | None,
    trims: tuple[bool, ...],
    with_word_ids: bool,
) -> Tokens: ...
def count_rows(
    encoder: Encoder, rows: Rows, parse_special: ParseSpecial, budget: Budget | None, copies: int, added: int
) -> list[int | None]: ...
def null_flags(rows: Rows) -> bytearray: ...

from array import array

from tokenserve.base.budget import Budget
from tokenserve.engine.kernels.batch.columns import Rows
from tokenserve.engine.kernels.encoder import Encoder

def encode_rows(
    encoder: Encoder, rows: Rows, parse_special: bool, budget: Budget | None
) -> tuple[array[int], array[int]]: ...
def count_rows(
    encoder: Encoder, rows: Rows, parse_special: bool, budget: Budget | None, copies: int, added: int
) -> list[int | None]: ...
def null_flags(rows: Rows) -> bytearray: ...

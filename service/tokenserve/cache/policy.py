"""Which texts are worth a trip to Redis."""

from dataclasses import dataclass
from typing import Literal

from tokenserve.engine.tokenizer import Tokenizer

Kind = Literal["count", "encode"]

# How many characters it takes for a Redis hit to beat computing. docs/operations.md has the measurements.
BREAK_EVEN = {
    "byte-level bpe": {"count": 32 << 10, "encode": 48 << 10},
    "bpe": {"count": 12 << 10, "encode": 12 << 10},
    "wordpiece": {"count": 24 << 10, "encode": 32 << 10},
    "unigram": {"count": 10 << 10, "encode": 12 << 10},
}


@dataclass(frozen=True, slots=True)
class Policy:
    always: bool
    redis_min_chars: int | None

    def redis_from(self, tokenizer: Tokenizer, kind: Kind) -> int:
        """The fewest characters that Redis is asked for."""
        if self.always:
            return 0
        family = "byte-level bpe" if tokenizer.is_byte_level and not tokenizer.uses_regex else tokenizer.algorithm
        return self.redis_min_chars or BREAK_EVEN[family][kind]

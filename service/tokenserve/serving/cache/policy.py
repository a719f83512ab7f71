"""Which texts are worth looking up. docs/performance.md has the measurements behind these sizes."""

from dataclasses import dataclass
from typing import Literal

from tokenserve.engine.tokenizer import Tokenizer

Kind = Literal["count", "encode"]

# From this many characters, asking the repeat filter of the in-process tier adds under 3% to the time of computing.
LOCAL_BREAK_EVEN = 16 << 10
# From this many, a Redis hit beats computing.
REDIS_BREAK_EVEN = {
    "byte-level bpe": {"count": 32 << 10, "encode": 48 << 10},
    "bpe": {"count": 12 << 10, "encode": 12 << 10},
    "wordpiece": {"count": 48 << 10, "encode": 64 << 10},
    "unigram": {"count": 10 << 10, "encode": 12 << 10},
}
# Each key in a batch has its own cost, which this many times less text than a whole round trip repays.
KEYS_PER_ROUND_TRIP = 16


@dataclass(frozen=True, slots=True)
class Policy:
    always: bool
    redis_min_chars: int | None

    @property
    def local_threshold(self) -> int:
        """The characters of one plain text from which the in-process tier is asked."""
        return 0 if self.always else LOCAL_BREAK_EVEN

    def redis_threshold(self, tokenizer: Tokenizer, kind: Kind) -> int:
        """The characters, of all the texts that one request would ask Redis for, from which it is asked."""
        if self.always:
            return 0
        family = (
            "byte-level bpe"
            if tokenizer.compiled.is_byte_level and not tokenizer.compiled.uses_regex
            else tokenizer.algorithm
        )
        return self.redis_min_chars or REDIS_BREAK_EVEN[family][kind]

    def smallest_request(self, has_redis: bool) -> int:
        """Under this many bytes, no plain text of a request is worth looking up, unless its vocabulary is slow."""
        redis = self.redis_min_chars or min(min(sizes.values()) for sizes in REDIS_BREAK_EVEN.values())
        return min(self.local_threshold, redis) if has_redis else self.local_threshold

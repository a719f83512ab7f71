"""Spares `encode` from working out the disallowed special tokens again on every call.

It makes, hashes and compares two sets of them. For the 1,091 of o200k_harmony, that takes as long as the engine needs
for 4 KB of text. For a few tokens it costs less than this wrapper does, so only a process that needs it gets it.
"""

from functools import cache, wraps
from typing import Any, cast

import tiktoken

from tokenserve.accelerating.tiktoken.stand_in import stand_in_of

MANY_SPECIAL_TOKENS = 100
NONE_ALLOWED: set[str] = set()


@cache
def install() -> None:
    original = tiktoken.Encoding.encode

    @wraps(original)
    def encode(self: Any, text: str, *, allowed_special: Any = NONE_ALLOWED, disallowed_special: Any = "all") -> Any:
        if (
            type(disallowed_special) is str
            and disallowed_special == "all"
            and type(allowed_special) is set
            and not allowed_special
            and (stand_in := stand_in_of(self))
            and (core := stand_in.engine_core)
            and core.spellings == self.special_tokens_set  # A program can change that set.
        ):
            disallowed_special = core.spellings
        return original(self, text, allowed_special=allowed_special, disallowed_special=disallowed_special)

    cast(Any, tiktoken.Encoding).encode = encode

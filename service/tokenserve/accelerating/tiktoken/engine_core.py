"""The calls of tiktoken's Rust core that encode, answered by the engine wherever that is sure to be the same."""

from collections.abc import Iterable
from typing import Any

from tokenserve.engine import Encoder

# tiktoken's regex raises an error on a run of about a million spaces. Any run that long covers a whole block.
BLOCK = 200_000
LONGEST_TEXT = 500_000_000  # In characters, which take up to four bytes. The engine takes 2 GB.
ONLY_STR = frozenset([str])


class EngineCore:
    """Whatever is in doubt goes to the Rust core, which gives its own answer or its own error.

    The Rust core refuses surrogates, and `Encoding` then joins their pairs, replaces the rest and asks again. The
    engine does the same to them by itself.
    """

    def __init__(self, rust_core: Any, encoder: Encoder, special_tokens: Iterable[str]) -> None:
        self.spellings = frozenset(special_tokens)
        self._rust_core, self._encode_list, self._encode_array = rust_core, encoder.encode_list, encoder.encode

    def encode_ordinary(self, text: Any) -> Any:
        if type(text) is str and len(text) < BLOCK:
            return self._encode_list(text)
        return self._encode_list(str.__str__(text)) if _suits_engine(text) else self._rust_core.encode_ordinary(text)

    def encode(self, text: Any, allowed_special: Any) -> Any:
        if type(text) is str and len(text) < BLOCK and type(allowed_special) is set and not allowed_special:
            return self._encode_list(text)
        if (parsed := self._parsed(allowed_special)) is not None and _suits_engine(text):
            return self._encode_list(str.__str__(text), parsed)
        return self._rust_core.encode(text, allowed_special)

    def encode_to_tiktoken_buffer(self, text: Any, allowed_special: Any) -> Any:
        # `encode_to_numpy` does not ask again, so here a surrogate is an error.
        if (parsed := self._parsed(allowed_special)) is not None and _suits_engine(text) and _is_unicode(text):
            return memoryview(self._encode_array(str.__str__(text), parsed)).toreadonly()
        return self._rust_core.encode_to_tiktoken_buffer(text, allowed_special)

    def _parsed(self, allowed: Any) -> bool | set[str] | frozenset[str] | None:
        """Which special tokens the engine is to parse, or None if only the Rust core can tell."""
        if type(allowed) is not set and type(allowed) is not frozenset:
            return None
        if not allowed:
            return False
        if not allowed <= self.spellings or not ONLY_STR.issuperset(map(type, allowed)):
            return None
        return len(allowed) == len(self.spellings) or allowed


def _suits_engine(text: Any) -> bool:
    if not issubclass(type(text), str):
        return False
    if (length := str.__len__(text)) < BLOCK:
        return True
    exact = str.__str__(text)  # This is the text itself, unless it is of a subclass.
    blocks = (exact[end - BLOCK : end] for end in range(BLOCK, length + 1, BLOCK))
    return length <= LONGEST_TEXT and not any(map(str.isspace, blocks))


def _is_unicode(text: str) -> bool:
    try:
        if not str.isascii(text):
            str.encode(text)
    except UnicodeEncodeError:
        return False
    return True

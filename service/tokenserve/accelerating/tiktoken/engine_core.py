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
        return self._encode_list(_exact(text)) if _suits_engine(text) else self._rust_core.encode_ordinary(text)

    def encode(self, text: Any, allowed_special: Any) -> Any:
        if (parsed := self._parsed(allowed_special)) is not None and _suits_engine(text):
            return self._encode_list(_exact(text), parsed)
        return self._rust_core.encode(text, allowed_special)

    def encode_to_tiktoken_buffer(self, text: Any, allowed_special: Any) -> Any:
        # `encode_to_numpy` does not ask again, so here a surrogate is an error.
        if (parsed := self._parsed(allowed_special)) is not None and _suits_engine(text) and _is_unicode(_exact(text)):
            return memoryview(self._encode_array(_exact(text), parsed)).toreadonly()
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
    exact = _exact(text)
    return len(exact) < BLOCK or (len(exact) <= LONGEST_TEXT and not _has_block_of_spaces(exact))


def _exact(text: str) -> str:
    """The engine takes no subclass of str, such as NumPy's."""
    return text if type(text) is str else str.__str__(text)


def _has_block_of_spaces(text: str) -> bool:
    return any(text[end - BLOCK : end].isspace() for end in range(BLOCK, len(text) + 1, BLOCK))


def _is_unicode(text: str) -> bool:
    try:
        if not text.isascii():
            text.encode()
    except UnicodeEncodeError:
        return False
    return True

"""Decoders, each a rule from a list of token spellings to another, as tokenizers defines them."""

from dataclasses import dataclass
from itertools import groupby
from string import hexdigits
from typing import ClassVar

from tokenserve.engine.byte_level import unspell
from tokenserve.engine.patterns.search import replace_all
from tokenserve.engine.steps import SPACE_MARKER, Pattern, SentencePieceNormalizer

SPACED_PUNCTUATION = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")


def close_spaces(text: str) -> str:
    for spaced in SPACED_PUNCTUATION:
        text = text.replace(spaced, spaced.strip())
    return text


def tidy_token(token: str) -> str:
    return close_spaces(token).replace(" do not", " don't")


def fallback_byte(token: str) -> int | None:
    """
    >>> fallback_byte("<0x0A>"), fallback_byte("<s>")
    (10, None)
    """
    if len(token) == 6 and token.startswith("<0x") and token[5] == ">" and all(c in hexdigits for c in token[3:5]):
        return int(token[3:5], 16)
    return None


class TokenRule:
    """A decoder that looks at one token at a time."""

    __slots__ = ()
    treats_first_apart: ClassVar = False

    def rewrite(self, token: str, first: bool) -> str:
        raise NotImplementedError

    def decode(self, tokens: list[str]) -> list[str]:
        return [self.rewrite(token, index == 0) for index, token in enumerate(tokens)]


@dataclass(frozen=True, slots=True)
class JoinWithSpaces(TokenRule):
    treats_first_apart: ClassVar = True

    def rewrite(self, token: str, first: bool) -> str:
        return token if first else " " + token


@dataclass(frozen=True, slots=True)
class ReplaceInToken(TokenRule):
    pattern: Pattern
    content: str

    def rewrite(self, token: str, first: bool) -> str:
        return replace_all(self.pattern, self.content, token)


@dataclass(frozen=True, slots=True)
class RestoreSpaces(TokenRule):
    treats_first_apart: ClassVar = True

    marker: str = SPACE_MARKER
    drop_in_first: bool = True

    def rewrite(self, token: str, first: bool) -> str:
        return token.replace(self.marker, "" if first and self.drop_in_first else " ")


@dataclass(frozen=True, slots=True)
class JoinWordPieces(TokenRule):
    treats_first_apart: ClassVar = True

    prefix: str = "##"
    cleanup: bool = True

    def rewrite(self, token: str, first: bool) -> str:
        if not first:
            token = token.removeprefix(self.prefix) if token.startswith(self.prefix) else " " + token
        return tidy_token(token) if self.cleanup else token


@dataclass(frozen=True, slots=True)
class StripToken(TokenRule):
    char: str
    left: int
    right: int

    def rewrite(self, token: str, first: bool) -> str:
        start = min(self.left, len(token) - len(token.lstrip(self.char)))
        return token[start : len(token) - min(self.right, len(token) - len(token.rstrip(self.char)))]


@dataclass(frozen=True, slots=True)
class EndWords:
    suffix: str

    def decode(self, tokens: list[str]) -> list[str]:
        return [token.replace(self.suffix, " " if index < len(tokens) else "") for index, token in enumerate(tokens, 1)]


@dataclass(frozen=True, slots=True)
class Ctc:
    pad: str
    delimiter: str
    cleanup: bool

    def decode(self, tokens: list[str]) -> list[str]:
        kept = [token.replace(self.pad, "") for token, _ in groupby(tokens)]
        if self.cleanup:
            kept = [tidy_token(token).replace(self.delimiter, " ") for token in kept]
        return [token for token in kept if token]


@dataclass(frozen=True, slots=True)
class JoinFallbackBytes:
    def decode(self, tokens: list[str]) -> list[str]:
        decoded: list[str] = []
        for is_text, run in groupby(tokens, lambda token: fallback_byte(token) is None):
            if is_text:
                decoded += run
                continue
            raw = bytes(fallback_byte(token) or 0 for token in run)
            try:
                decoded.append(raw.decode())
            except UnicodeDecodeError:
                decoded += "\ufffd" * len(raw)
        return decoded


@dataclass(frozen=True, slots=True)
class Fuse:
    def decode(self, tokens: list[str]) -> list[str]:
        return ["".join(tokens)]


@dataclass(frozen=True, slots=True)
class UnspellBytes:
    def decode(self, tokens: list[str]) -> list[str]:
        return [b"".join(map(unspell, tokens)).decode(errors="replace")]


@dataclass(frozen=True, slots=True)
class CloseSpaces:
    """transformers' clean_up_tokenization_spaces."""

    def decode(self, tokens: list[str]) -> list[str]:
        return [close_spaces("".join(tokens))]


@dataclass(frozen=True, slots=True)
class SentencePieceDecoder:
    """sentencepiece's whole decoding, which goes by each piece's type. It stands alone in a pipeline."""

    control_ids: frozenset[int]
    byte_ids: frozenset[int]
    unknown_surface: str
    drops_first_space: bool
    drops_leading_spaces: bool
    denormalizer: SentencePieceNormalizer | None


TokenDecoder = TokenRule | EndWords | Ctc | JoinFallbackBytes | Fuse | UnspellBytes | CloseSpaces
Decoder = TokenDecoder | SentencePieceDecoder

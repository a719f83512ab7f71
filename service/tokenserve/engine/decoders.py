"""Decoders, each a rule from a list of token spellings to another, as tokenizers defines them."""

import re
from functools import partial
from itertools import groupby
from string import hexdigits
from typing import ClassVar

from tokenserve.base.budget import Budget
from tokenserve.base.frozen import frozen
from tokenserve.engine import gil_slices
from tokenserve.engine.byte_level import unspell
from tokenserve.engine.patterns.search import replace_all
from tokenserve.engine.preprocessing import SPACE_MARKER, Pattern, SentencePieceNormalizer

SPACED_PUNCTUATION = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")


def close_spaces(text: str, spellings: tuple[str, ...] = SPACED_PUNCTUATION) -> str:
    if len(text) > gil_slices.CHARS:
        return gil_slices.replace(text, [(spaced, spaced.strip()) for spaced in spellings])
    for spaced in spellings:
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
        if len(tokens) <= 1:
            return [self.rewrite(token, True) for token in tokens]
        rewritten = gil_slices.map_distinct(partial(self.rewrite, first=False), tokens)
        rewritten[0] = self.rewrite(tokens[0], True)
        return rewritten


@frozen
class JoinWithSpaces(TokenRule):
    treats_first_apart: ClassVar = True

    def rewrite(self, token: str, first: bool) -> str:
        return token if first else " " + token


@frozen
class ReplaceInToken(TokenRule):
    pattern: Pattern
    content: str

    def rewrite(self, token: str, first: bool) -> str:
        return replace_all(self.pattern, self.content, token)

    def decode(self, tokens: list[str]) -> list[str]:
        # The tokens share one budget, and so one time limit.
        return gil_slices.map_distinct(partial(replace_all, self.pattern, self.content, budget=Budget()), tokens)


@frozen
class RestoreSpaces(TokenRule):
    treats_first_apart: ClassVar = True

    marker: str = SPACE_MARKER
    drop_in_first: bool = True

    def rewrite(self, token: str, first: bool) -> str:
        return token.replace(self.marker, "" if first and self.drop_in_first else " ")


@frozen
class JoinWordPieces(TokenRule):
    treats_first_apart: ClassVar = True

    prefix: str = "##"
    cleanup: bool = True

    def rewrite(self, token: str, first: bool) -> str:
        if not first:
            token = token.removeprefix(self.prefix) if token.startswith(self.prefix) else " " + token
        return tidy_token(token) if self.cleanup else token


@frozen
class StripToken(TokenRule):
    char: str
    left: int
    right: int

    def rewrite(self, token: str, first: bool) -> str:
        head, tail = token[: self.left], token[max(len(token) - self.right, 0) :]
        start, cut = len(head) - len(head.lstrip(self.char)), len(tail) - len(tail.rstrip(self.char))
        return gil_slices.substring(token, start, len(token) - cut)


@frozen
class StripSpaces(TokenRule):
    def rewrite(self, token: str, first: bool) -> str:
        return token.strip()


@frozen
class DropTimestamps(TokenRule):
    """Whisper's, such as <|1.20|>."""

    def rewrite(self, token: str, first: bool) -> str:
        return re.sub(r"<\|\d+\.\d+\|>", "", token)


@frozen
class EndWords:
    suffix: str

    def decode(self, tokens: list[str]) -> list[str]:
        ended = gil_slices.map_distinct(lambda token: token.replace(self.suffix, " "), tokens)
        if tokens:
            ended[-1] = tokens[-1].replace(self.suffix, "")
        return ended


@frozen
class Ctc:
    pad: str
    delimiter: str
    cleanup: bool

    def decode(self, tokens: list[str]) -> list[str]:
        unrepeated = [token for at, token in enumerate(tokens) if not at or token != tokens[at - 1]]
        return [token for token in gil_slices.map_distinct(self._cleaned, unrepeated) if token]

    def _cleaned(self, token: str) -> str:
        token = token.replace(self.pad, "")
        return tidy_token(token).replace(self.delimiter, " ") if self.cleanup else token


@frozen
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


@frozen
class Fuse:
    def decode(self, tokens: list[str]) -> list[str]:
        return [gil_slices.join(tokens)]


@frozen
class UnspellBytes:
    def decode(self, tokens: list[str]) -> list[str]:
        raw = b"".join(b"".join(map(unspell, portion)) for portion in gil_slices.sliced(tokens))
        return [gil_slices.decode_utf8(raw, "replace")]


@frozen
class CloseSpaces:
    """transformers' clean_up_tokenization_spaces."""

    spellings: tuple[str, ...] = SPACED_PUNCTUATION

    def decode(self, tokens: list[str]) -> list[str]:
        return [close_spaces(gil_slices.join(tokens), self.spellings)]


@frozen
class SentencePieceDecoder:
    """sentencepiece's whole decoding, which goes by each piece's type. It stands alone in a pipeline."""

    control_ids: frozenset[int]
    byte_ids: frozenset[int]
    unknown_surface: str
    drops_first_space: bool
    drops_leading_spaces: bool
    denormalizer: SentencePieceNormalizer | None


@frozen
class LlamaCppDecoder:
    """llama.cpp's decoding, in which an added token is its own text. Only CloseSpaces may follow it."""

    byte_level: bool
    byte_ids: frozenset[int]
    silent_ids: frozenset[int]
    drops_first_space: bool
    starts_after_skipping: bool = False  # The first space is that of the first token that is not skipped.


TokenDecoder = TokenRule | EndWords | Ctc | JoinFallbackBytes | Fuse | UnspellBytes | CloseSpaces
Decoder = TokenDecoder | SentencePieceDecoder | LlamaCppDecoder

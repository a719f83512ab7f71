"""llama.cpp takes its longest token out of the whole text, then the next longest, and so on.

The engine takes whichever token starts first. The two agree unless tokens can overlap, so those that can are put in
different rounds, and the engine finishes one round before it starts the next.
"""

from dataclasses import replace

from tokenserve.engine.pipeline import AddedToken
from tokenserve.errors import UnsupportedVocabulary

MAX_ROUNDS = 32
MAX_TOKEN_CHARS = 1024


def in_match_order(tokens: list[AddedToken]) -> tuple[AddedToken, ...]:
    """In "abcd", llama.cpp finds "bcd" and not "ab":

    >>> [(token.content, token.round) for token in in_match_order([AddedToken("ab", 1), AddedToken("bcd", 2)])]
    [('bcd', 0), ('ab', 1)]
    """
    placed, current, number = [], _Round(), 0
    for token in sorted(tokens, key=lambda token: -len(token.content.encode())):
        if len(token.content) > MAX_TOKEN_CHARS:
            raise UnsupportedVocabulary(f"a special token of over {MAX_TOKEN_CHARS:,} characters is not supported")
        if current.clashes_with(token):
            current, number = _Round(), number + 1
        if number == MAX_ROUNDS:
            raise UnsupportedVocabulary("too many of its special tokens overlap each other")
        current.add(token)
        placed.append(replace(token, round=number))
    return tuple(placed)


class _Round:
    def __init__(self) -> None:
        # Runs of one character are kept apart: where two of those overlap, the longer could start first too.
        self._starts, self._run_starts = set[str](), set[str]()
        self._special_ends, self._special_texts = set[str](), list[str]()

    def add(self, token: AddedToken) -> None:
        (self._run_starts if _is_run(token.content) else self._starts).update(_starts(token.content))
        if token.special:
            self._special_ends.update(_ends(token.content))
            self._special_texts.append(token.content)

    def clashes_with(self, shorter: AddedToken) -> bool:
        text, ends = shorter.content, _ends(shorter.content)
        if not self._starts.isdisjoint(ends) or not (_is_run(text) or self._run_starts.isdisjoint(ends)):
            return True
        # When special tokens are not parsed, the engine skips their text whole, with any token that it overlaps.
        return not shorter.special and (
            not self._special_ends.isdisjoint(_starts(text)) or text in "\0".join(self._special_texts)
        )


def _starts(text: str) -> list[str]:
    return [text[:cut] for cut in range(1, len(text))]


def _ends(text: str) -> list[str]:
    return [text[cut:] for cut in range(1, len(text))]


def _is_run(text: str) -> bool:
    return not text.strip(text[0])

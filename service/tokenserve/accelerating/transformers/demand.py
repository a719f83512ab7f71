"""Notices a program that asks every result for tokenizers' own Encodings.

Its texts are then encoded twice. That adds little to a long call, but a short one is quicker left to the original.
"""

from typing import Any

SHORT_ROWS, SHORT_CHARS = 4, 2000
STREAK = 8  # Once this many results in a row have been asked,
SKIPPED_CALLS = 500  # this many short calls go to the original. The next finds out whether the program still asks.


class EncodingDemand:
    """Threads share it without a lock, since a lost update changes only the speed."""

    def __init__(self) -> None:
        self._streak = self._calls_to_skip = 0
        self._was_asked = False

    def note_request(self) -> None:
        self._streak, self._was_asked = min(self._streak + 1, STREAK), True
        if self._streak == STREAK:
            self._calls_to_skip = SKIPPED_CALLS

    def skips(self, texts: list[Any]) -> bool:
        """Takes note of a call, and says whether it should go to the original."""
        if self._calls_to_skip and len(texts) <= SHORT_ROWS and _length_of(texts) < SHORT_CHARS:
            self._calls_to_skip -= 1
            return True
        if not self._was_asked:
            self._streak = self._calls_to_skip = 0
        self._was_asked = False
        return False


def _length_of(texts: list[Any]) -> int:
    total = 0
    for text in texts:
        total += len(text)
    return total

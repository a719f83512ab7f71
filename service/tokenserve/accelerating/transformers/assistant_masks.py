"""Gives `apply_chat_template` the offsets for an assistant's mask, without making tokenizers' Encodings.

It reads `result.encodings[row].offsets` and keeps nothing. Any other reader of `encodings` gets the real ones.
"""

import inspect
import sys
from types import SimpleNamespace
from typing import Any

from transformers.tokenization_utils_base import PreTrainedTokenizerBase

from tokenserve.accelerating.transformers import calls, results

_READER = inspect.unwrap(PreTrainedTokenizerBase.apply_chat_template)
_READERS_CODE = _READER.__code__ if calls.is_from_transformers(_READER) else None


class _RowsWithOffsets:
    def __init__(self, result: Any) -> None:
        self._result = result

    def __getitem__(self, row: int) -> Any:
        offsets = results.offsets_of(self._result, row)
        return self._result._encodings[row] if offsets is None else SimpleNamespace(offsets=offsets)


def encodings(self: Any) -> Any:
    caller = sys._getframe().f_back
    return _RowsWithOffsets(self) if caller and caller.f_code is _READERS_CODE else self._encodings

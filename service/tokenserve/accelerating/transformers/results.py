"""A real BatchEncoding whose list of tokenizers' Encodings is made only if something reads it.

The result keeps its Call, which has the inputs and the settings as they were, whatever changes afterwards.
"""

from functools import lru_cache
from typing import Any, NamedTuple

from transformers.tokenization_utils_base import BatchEncoding

from tokenserve.accelerating.transformers.kernels.rows import Field, PaddedRows
from tokenserve.accelerating.transformers.snapshot import PostProcessing, Steps
from tokenserve.engine.batches.batch import Part
from tokenserve.engine.batches.padding import Side
from tokenserve.engine.batches.plan import Plan
from tokenserve.engine.post_processor import Strategy
from tokenserve.errors import TokenserveError

DEFERRED = "_tokenserve_call"  # A key of a result's `__dict__`, until its Encodings are made.


class Truncation(NamedTuple):
    max_length: int | None
    strategy: Strategy
    side: Side
    overflow_stride: int | None  # None if the overflow is not wanted.


NO_TRUNCATION = Truncation(None, "longest_first", "right", None)


class Padding(NamedTuple):
    length: int | None
    multiple_of: int | None
    side: Side
    id: int
    type_id: int
    token: str


class Call:
    def __init__(
        self,
        steps: Steps,
        post_processing: PostProcessing,
        texts: list[Any],
        pairs: list[Any] | None,
        is_split_into_words: bool,
        add_special_tokens: bool,
    ) -> None:
        self.steps, self.post_processing, self.texts, self.pairs = steps, post_processing, texts, pairs
        self.is_split_into_words, self.add_special_tokens = is_split_into_words, add_special_tokens
        self.truncation: Truncation | None = None
        self.padding: Padding | None = None
        self.encodings: list[Any] | None = None
        self._details: Part | None = None

    def room_within(self, max_length: int) -> int:
        return max_length - self.add_special_tokens * self.post_processing.added_counts[self.pairs is not None]

    def run(self, type_ids: bool, sequence_ids: bool, offsets: bool) -> bool:
        """False if the engine refuses. Then tokenizers has an error of its own, or has no such limit."""
        try:
            self.part = self._encode(type_ids, sequence_ids, offsets, False)
        except TokenserveError:
            return False
        self.rows = PaddedRows(self.part.offsets)
        if (padding := self.padding) is not None:
            self.rows.pad(padding.length, padding.multiple_of or 1, padding.side == "left")
        return True

    def details(self) -> Part:
        """The same rows, with their word ids, sequence ids and offsets."""
        if self._details is None:
            self._details = self._encode(False, True, True, True)
        return self._details

    def _encode(self, type_ids: bool, sequence_ids: bool, offsets: bool, word_ids: bool) -> Part:
        plan = _plan(
            self.post_processing, self.pairs is not None, self.is_split_into_words, self.add_special_tokens,
            self.truncation, type_ids, sequence_ids, offsets, word_ids,
        )  # fmt: skip
        return plan.encode(self.steps.encoder, self.texts, self.pairs)

    def has_row(self, index: object) -> bool:
        """False once the Encodings have been made, for a copy of the result, since a program can edit those."""
        return self.encodings is None and type(index) is int and 0 <= index < self.rows.count

    def make_encodings(self) -> list[Any]:
        if self.encodings is None:
            self.steps.demand.note_request()
            backend = self._configured(self.steps.take_backend())
            inputs = self.texts if self.pairs is None else list(zip(self.texts, self.pairs, strict=True))
            found = backend.encode_batch(inputs, self.is_split_into_words, self.add_special_tokens)
            self.steps.give_back(backend)
            if self.truncation and self.truncation.overflow_stride is not None:
                found = [window for first in found for window in (first, *first.overflowing)]
            self.encodings = found
        return self.encodings

    def _configured(self, backend: Any) -> Any:
        if cut := self.truncation:
            # The live backend may have taken this stride under another post-processor, and this one may refuse it.
            backend.post_processor = None
            backend.enable_truncation(
                cut.max_length, stride=cut.overflow_stride or 0, strategy=cut.strategy, direction=cut.side
            )
        else:
            backend.no_truncation()
        backend.post_processor = self.post_processing.copy
        if pad := self.padding:
            tokens = {"pad_id": pad.id, "pad_type_id": pad.type_id, "pad_token": pad.token}
            backend.enable_padding(length=pad.length, pad_to_multiple_of=pad.multiple_of, direction=pad.side, **tokens)
        else:
            backend.no_padding()
        return backend


@lru_cache(maxsize=256)
def _plan(
    post_processing: PostProcessing,
    has_pairs: bool,
    is_split_into_words: bool,
    add_special_tokens: bool,
    truncation: Truncation | None,
    type_ids: bool,
    sequence_ids: bool,
    offsets: bool,
    word_ids: bool,
) -> Plan:
    max_tokens, strategy, side, stride = truncation or NO_TRUNCATION
    return Plan(
        post_processing.layouts,
        pairs=has_pairs,
        is_split_into_words=is_split_into_words,
        add_special_tokens=add_special_tokens,
        parse_special_tokens=True,
        max_tokens=max_tokens,
        truncation=strategy,
        truncation_side=side,
        stride=stride,
        type_ids=type_ids,
        sequence_ids=sequence_ids,
        offsets="char" if offsets else None,
        word_ids=word_ids,
    )


def batch_encoding(data: dict[str, Any], call: Call) -> Any:
    result = BatchEncoding.__new__(BatchEncoding)
    result.__dict__ = {"data": data, "_n_sequences": 1 if call.pairs is None else 2, DEFERRED: call}
    return result


class EncodingsOnFirstUse:
    """`BatchEncoding._encodings`. It has no `__set__`, so Python does not ask it about a result that has its own."""

    def __get__(self, result: Any, owner: type | None = None) -> Any:
        if result is None:
            return self
        attributes = result.__dict__
        if (call := attributes.get(DEFERRED)) is not None:
            attributes.setdefault("_encodings", call.make_encodings())
            attributes.pop(DEFERRED, None)
        if "_encodings" not in attributes:
            raise AttributeError("_encodings")
        return attributes["_encodings"]


def is_fast(self: Any) -> bool:
    return _call_of(self, 0) is not None or self._encodings is not None


def word_ids(self: Any, batch_index: Any = 0) -> Any:
    if (call := _call_of(self, batch_index)) is not None:
        return call.rows.list_at(batch_index, Field.OPTIONAL, call.details().word_ids, 0)
    return _ORIGINALS["word_ids"](self, batch_index)


def sequence_ids(self: Any, batch_index: Any = 0) -> Any:
    if (call := _call_of(self, batch_index)) is not None and call.post_processing.marks_sequences:
        return call.rows.list_at(batch_index, Field.OPTIONAL, call.details().sequence_ids, 0)
    return _ORIGINALS["sequence_ids"](self, batch_index)


def tokens(self: Any, batch_index: Any = 0) -> Any:
    if (call := _call_of(self, batch_index)) is not None:
        spellings, padding = call.steps.spellings, call.padding
        # Padding and the post-processor have spellings of their own, which need not be the vocabulary's.
        given = call.post_processing.spelled_tokens if call.add_special_tokens else []
        try:
            if all(
                spellings[id] == token for token, id in ([*given, (padding.token, padding.id)] if padding else given)
            ):
                ids = call.rows.list_at(batch_index, Field.VALUES, call.part.ids, padding.id if padding else 0)
                return list(map(spellings.__getitem__, ids))
        except KeyError:
            pass
    return _ORIGINALS["tokens"](self, batch_index)


def char_to_token(self: Any, batch_or_char_index: Any, char_index: Any = None, sequence_index: Any = 0) -> Any:
    row, char = (0, batch_or_char_index) if char_index is None else (batch_or_char_index, char_index)
    if (
        (call := _call_of(self, row)) is not None
        and call.post_processing.marks_sequences
        and type(char) is type(sequence_index) is int
        and 0 <= char < 1 << 32
        and 0 <= sequence_index <= (call.pairs is not None)
    ):
        details = call.details()
        return call.rows.token_at(row, char, sequence_index, details.spans, details.sequence_ids)
    return _ORIGINALS["char_to_token"](self, batch_or_char_index, char_index, sequence_index)


def offsets_of(result: Any, row: int) -> Any:
    """A list of pairs, or None if only the result's Encodings can tell."""
    if (call := _call_of(result, row)) is not None and call.post_processing.marks_sequences:
        return call.rows.list_at(row, Field.SPANS, call.details().spans, 0)
    return None


def _call_of(result: Any, row: object) -> Call | None:
    attributes = result.__dict__
    call: Call | None = attributes.get(DEFERRED)
    return call if call is not None and "_encodings" not in attributes and call.has_row(row) else None


# What token classification, question answering, assistants' masks and text splitters ask of a result.
SHORTCUTS = {shortcut.__name__: shortcut for shortcut in (word_ids, sequence_ids, tokens, char_to_token)}
_ORIGINALS = {name: getattr(BatchEncoding, name) for name in SHORTCUTS}

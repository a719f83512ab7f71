"""transformers' `_encode_plus`, on the engine. Anything unusual goes to the original, for its answer or its error."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy
from transformers import tokenization_utils_base, tokenization_utils_tokenizers
from transformers.tokenization_utils_base import TruncationStrategy
from transformers.tokenization_utils_tokenizers import TokenizersBackend
from transformers.utils import PaddingStrategy, is_torch_available

from tokenserve.accelerating.transformers.kernels.inputs import read_inputs
from tokenserve.accelerating.transformers.kernels.rows import Field, PaddedRows
from tokenserve.accelerating.transformers.results import Call, Padding, Truncation, batch_encoding
from tokenserve.accelerating.transformers.tracking import current_reading

DO_NOT_PAD, PAD_TO_MAX_LENGTH = PaddingStrategy.DO_NOT_PAD, PaddingStrategy.MAX_LENGTH
DO_NOT_TRUNCATE = TruncationStrategy.DO_NOT_TRUNCATE
# With less room than this, a text can be cut to nothing, and then its overflow is longer than the limit.
LEAST_ROOM = 2


def is_from_transformers(function: object) -> bool:
    home = getattr(function, "__globals__", None)
    return home is vars(tokenization_utils_tokenizers) or home is vars(tokenization_utils_base)


ORIGINAL = TokenizersBackend._encode_plus
# `encode_plus` relies on what these do. One that other code has already patched is None here, and so never matches.
_RELIED_ON = {
    name: getattr(TokenizersBackend, name) if is_from_transformers(getattr(TokenizersBackend, name)) else None
    for name in ("_convert_encoding", "set_truncation_and_padding", "_eventual_warn_about_too_long_sequence")
}


def replaced_method(tokenizer: Any) -> str | None:
    kind, attributes = type(tokenizer), tokenizer.__dict__
    for name, method in _RELIED_ON.items():
        if getattr(kind, name) is not method or name in attributes:
            return name
    return None


def encode_plus(
    self: Any,
    text: Any,
    text_pair: Any = None,
    add_special_tokens: Any = True,
    padding_strategy: Any = DO_NOT_PAD,
    truncation_strategy: Any = DO_NOT_TRUNCATE,
    max_length: Any = None,
    stride: Any = 0,
    is_split_into_words: Any = False,
    pad_to_multiple_of: Any = None,
    padding_side: Any = None,
    return_tensors: Any = None,
    return_token_type_ids: Any = None,
    return_attention_mask: Any = None,
    return_overflowing_tokens: Any = False,
    return_special_tokens_mask: Any = False,
    return_offsets_mapping: Any = False,
    return_length: Any = False,
    verbose: Any = True,
    split_special_tokens: Any = None,
    **kwargs: Any,
) -> Any:
    # Nothing slow comes before the checks, so that a call that goes to the original loses little time.
    if (
        (self.split_special_tokens if split_special_tokens is None else split_special_tokens) is False
        and not kwargs.get("sanitize_control_tokens")
        and type(stride) is int
        and (return_overflowing_tokens or not stride)  # tokenizers can refuse a stride that it has no use for.
        and type(add_special_tokens) is bool
        and type(padding_strategy) is PaddingStrategy
        and type(truncation_strategy) is TruncationStrategy
        and (max_length is None or type(max_length) is int)
        and (pad_to_multiple_of is None or type(pad_to_multiple_of) is int)
        and (inputs := read_inputs(text, text_pair, is_split_into_words)) is not None
        and (call := _call_for(self, inputs[0], inputs[1], is_split_into_words, add_special_tokens)) is not None
        and (truncation_strategy is DO_NOT_TRUNCATE or call.room_within(max_length or 0) >= LEAST_ROOM)
    ):
        # The backend's settings are saved with it and can be read, so they are set as the original sets them.
        self.set_truncation_and_padding(
            padding_strategy, truncation_strategy, max_length, stride, pad_to_multiple_of, padding_side
        )
        if (backend := self._tokenizer).encode_special_tokens:
            backend.encode_special_tokens = False
        # The call's own options are not read back from it, since another thread may have set its own by now.
        if truncation_strategy is not DO_NOT_TRUNCATE:
            overflow_stride = stride if return_overflowing_tokens else None
            call.truncation = Truncation(max_length, truncation_strategy.value, self.truncation_side, overflow_stride)
        if padding_strategy is not DO_NOT_PAD:
            length = max_length if padding_strategy is PAD_TO_MAX_LENGTH else None
            call.padding = Padding(length, pad_to_multiple_of, padding_side or self.padding_side, *_pad_token_of(self))
        if return_token_type_ids is None:
            return_token_type_ids = "token_type_ids" in self.model_input_names
        if return_attention_mask is None:
            return_attention_mask = "attention_mask" in self.model_input_names
        if call.run(bool(return_token_type_ids), bool(return_special_tokens_mask), bool(return_offsets_mapping)):
            if max_length is None and call.rows.longest > self.model_max_length:
                for size in call.rows.lengths():
                    self._eventual_warn_about_too_long_sequence(range(size), max_length, verbose)
            return _result_of(
                call, inputs[2], return_tensors, return_token_type_ids, return_attention_mask,
                return_special_tokens_mask, return_offsets_mapping, return_length, return_overflowing_tokens,
            )  # fmt: skip
    return ORIGINAL(
        self, text, text_pair, add_special_tokens, padding_strategy, truncation_strategy, max_length, stride,
        is_split_into_words, pad_to_multiple_of, padding_side, return_tensors, return_token_type_ids,
        return_attention_mask, return_overflowing_tokens, return_special_tokens_mask, return_offsets_mapping,
        return_length, verbose, split_special_tokens, **kwargs,
    )  # fmt: skip


def _call_for(
    tokenizer: Any, texts: list[Any], pairs: list[Any] | None, is_split_into_words: bool, add_special_tokens: bool
) -> Call | None:
    reading = current_reading(tokenizer._tokenizer)
    if reading is None or reading.steps is None or reading.post_processing is None:
        return None
    demand = reading.steps.demand
    if demand.skips(texts) or replaced_method(tokenizer):
        return None
    return Call(reading.steps, reading.post_processing, texts, pairs, is_split_into_words, add_special_tokens)


def _pad_token_of(tokenizer: Any) -> tuple[int, int, str]:
    """The backend has just been given these, and is quicker to ask, unless another thread has turned padding off."""
    if (padding := tokenizer._tokenizer.padding) is not None:
        return padding["pad_id"], padding["pad_type_id"], padding["pad_token"]
    return tokenizer.pad_token_id, tokenizer.pad_token_type_id, tokenizer.pad_token


def _result_of(
    call: Call,
    is_batched: bool,
    tensor_type: object,
    has_type_ids: object,
    has_mask: object,
    has_special_tokens_mask: object,
    has_offsets: object,
    has_length: object,
    has_overflow: object,
) -> Any:
    rows, part, padding = call.rows, call.part, call.padding
    form: Callable[..., Any] = rows.lists if is_batched or has_overflow or tensor_type is not None else rows.first_list
    to_tensor = _tensor_maker(tensor_type) if tensor_type is not None and rows.is_matrix else None
    if to_tensor is not None:
        form = partial(_tensor_of, rows, to_tensor)
    data = {"input_ids": form(Field.VALUES, part.ids, padding.id if padding else 0)}
    if has_type_ids:
        data["token_type_ids"] = form(Field.VALUES, part.type_ids, padding.type_id if padding else 0)
    if has_mask:
        data["attention_mask"] = form(Field.ONES, part.ids, 0)
    if has_special_tokens_mask:
        data["special_tokens_mask"] = form(Field.IS_NONE, part.sequence_ids, 1)
    if has_offsets:
        data["offset_mapping"] = form(Field.SPANS, part.spans, 0)
    if has_length:
        data["length"] = rows.lengths()
    if has_overflow:
        data["overflow_to_sample_mapping"] = list(range(rows.count) if part.samples is None else part.samples)
    result = batch_encoding(data, call)
    # This makes tensors of whatever is still a list, or raises transformers' error for rows of unequal length.
    if tensor_type is not None and (to_tensor is None or has_length or has_overflow):
        result.convert_to_tensors(tensor_type)
    return result


def _tensor_of(rows: PaddedRows, to_tensor: Callable[[Any], Any], field: int, values: Any, pad: int) -> Any:
    return to_tensor(rows.matrix(field, values, pad))


def _tensor_maker(kind: object) -> Callable[[Any], Any] | None:
    if not isinstance(kind, str):
        return None
    if kind == "np":
        return numpy.asarray
    # `torch.tensor` copies, but unlike `from_numpy` it follows the default device, and its tensor can be resized.
    torch = sys.modules.get("torch") if kind == "pt" and is_torch_available() else None
    return getattr(torch, "tensor", None)

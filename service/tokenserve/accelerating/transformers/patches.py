"""Replaces methods on transformers' classes, so that objects keep their types, and says why one is not sped up."""

import threading
from functools import update_wrapper
from inspect import isfunction
from typing import Any

from transformers.tokenization_utils_base import BatchEncoding
from transformers.tokenization_utils_tokenizers import TokenizersBackend

from tokenserve.accelerating.transformers import assistant_masks, calls, changes, results, tracking
from tokenserve.accelerating.transformers.kernels.switch import Switch

# An accelerated tokenizer has this in its `__dict__`. It is plain data, so copies keep it and pickles load anywhere.
MARK = "_accelerated_by_tokenserve"

_ENCODE_PLUS = Switch(calls.ORIGINAL, update_wrapper(calls.encode_plus, calls.ORIGINAL), MARK)
_installing = threading.Lock()
_is_installed = False


def accelerate_one(tokenizer: Any) -> None:
    if isinstance(tokenizer, TokenizersBackend):
        _install()
        vars(tokenizer)[MARK] = True
        why_not(tokenizer)  # This builds it.


def accelerate_all() -> None:
    _install()
    _ENCODE_PLUS.is_on_for_all = True


def why_not(tokenizer: Any) -> str | None:
    name = type(tokenizer).__name__
    if not isinstance(tokenizer, TokenizersBackend):
        return f"{name} does not run on the tokenizers library, and only classes that do are accelerated."
    if not (_is_installed and (_ENCODE_PLUS.is_on_for_all or MARK in vars(tokenizer))):
        return "tokenserve.accelerate has not been called in this process, either with this tokenizer or with none."
    if vars(TokenizersBackend)["_encode_plus"] is not _ENCODE_PLUS:
        return "Other code has replaced transformers' _encode_plus."
    if method := _own_way_to_encode(tokenizer) or calls.replaced_method(tokenizer):
        return f"This {name} has a {method} of its own, which tokenserve cannot stand in for."
    return tracking.why_not(tokenizer._tokenizer)


def _own_way_to_encode(tokenizer: Any) -> str | None:
    """The classes that take words with their boxes, or a page's nodes, call the backend from methods of their own."""
    for kind in type(tokenizer).__mro__[: type(tokenizer).__mro__.index(TokenizersBackend)]:
        for name, member in vars(kind).items():
            if isfunction(member) and "encode_batch" in member.__code__.co_names:
                return name
    return None


def _install() -> None:
    global _is_installed
    with _installing:
        if _is_installed:
            return
        _is_installed = True
        # If other code has patched it first, to go around that patch could change the answers.
        if vars(TokenizersBackend)["_encode_plus"] is calls.ORIGINAL and calls.is_from_transformers(calls.ORIGINAL):
            changes.watch()
            BatchEncoding._encodings = results.EncodingsOnFirstUse()
            BatchEncoding.is_fast = property(results.is_fast, doc=BatchEncoding.is_fast.__doc__)
            BatchEncoding.encodings = property(assistant_masks.encodings, doc=BatchEncoding.encodings.__doc__)
            for name, shortcut in results.SHORTCUTS.items():
                original = getattr(BatchEncoding, name)
                setattr(BatchEncoding, name, Switch(original, update_wrapper(shortcut, original), results.DEFERRED))
            TokenizersBackend._encode_plus = _ENCODE_PLUS

"""Python callers' arguments as plain values, so that NumPy's strings and integers work wherever Python's do."""

import json
from collections.abc import Iterable, Mapping
from operator import index as as_integer
from typing import Any

from tokenserve.errors import InvalidField


def as_text(value: object, param: str = "text") -> str:
    """A str of exactly that type, which is what the kernels take."""
    if not isinstance(value, str):
        raise TypeError(f"{param} must be a str, not {type(value).__name__}")
    # str(value) would drop a NumPy string's trailing NULs, and would give an enum's name.
    return str.__str__(value)


def as_token_limit(max_tokens: int) -> int:
    if max_tokens < 0:
        raise InvalidField("max_tokens cannot be negative", param="max_tokens")
    return as_integer(max_tokens)


def as_json_value(value: object, param: str) -> Any:
    """A copy as it would arrive over HTTP, so that both ways give the same result.

    >>> as_json_value({"ids": (1, 2)}, "request")
    {'ids': [1, 2]}
    """
    if value is None or type(value) is bool:
        return value
    if type(value) is list and all(map(_is_object_of_texts, value)):  # Most chats are, and JSON would not change them.
        return list(map(dict, value))
    try:
        return json.loads(json.dumps(value, default=_plain))
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidField(f"{param} must hold only what JSON can: {error}", param=param) from None


def _is_object_of_texts(value: object) -> bool:
    if type(value) is not dict:
        return False
    try:
        for key, text in value.items():
            if type(key) is not str or type(text) is not str:
                return False
            (key + text).encode()
    except UnicodeEncodeError:  # JSON joins a pair of surrogates.
        return False
    return True


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays, and pandas' columns.
        return value.tolist()
    if hasattr(value, "model_dump"):  # The messages that the providers' SDKs return.
        return value.model_dump(mode="json", exclude_unset=True)
    if isinstance(value, Iterable) and not isinstance(value, bytes | bytearray):
        return list(value)
    raise TypeError(f"it has a value of type {type(value).__name__}")

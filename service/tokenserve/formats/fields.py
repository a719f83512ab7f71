"""Typed access to untrusted JSON, with errors that name the field."""

import json
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast, get_args

import orjson

from tokenserve.base.fields import Json as Json
from tokenserve.engine import MAX_IDS, Vocabulary
from tokenserve.errors import InvalidVocabulary, excerpt

T = TypeVar("T")

REQUIRED: Any = object()


def parse_json(text: str, parse_float: Callable[[str], float] | None = None) -> Any:
    if parse_float is None:
        try:
            return orjson.loads(text)
        except orjson.JSONDecodeError:
            pass  # Configs written by Python have Infinity and 31-digit numbers, which only json takes.
    try:
        return json.loads(text, parse_float=parse_float)
    except (ValueError, RecursionError) as error:
        raise InvalidVocabulary(f"it is not valid JSON ({error})") from None


def get(owner: object, key: str, kind: type[T], default: T = REQUIRED) -> T:
    if not isinstance(owner, dict):
        raise InvalidVocabulary(f"{excerpt(owner)} should be an object with {key}")
    value = owner.get(key)
    if value is None and default is not REQUIRED:
        return default
    if type(value) is not kind or (kind is int and not 0 <= cast(int, value) < 1 << 32):
        found = "missing" if value is None else excerpt(value)
        raise InvalidVocabulary(f"{key} should be of type {kind.__name__}, but is {found}")
    return value


def get_optional(owner: object, key: str, kind: type[T]) -> T | None:
    return get(owner, key, kind, cast(T, None))


def get_char(owner: object, key: str) -> str:
    if len(char := get(owner, key, str)) != 1:
        raise InvalidVocabulary(f"{key} should be one character, but is {excerpt(char)}")
    return char


def get_choice(owner: object, key: str, choices: Any, default: str = REQUIRED) -> Any:
    """`choices` is a Literal type."""
    if (value := get(owner, key, str, default)) not in get_args(choices):
        raise InvalidVocabulary(f"{key} should be one of {', '.join(get_args(choices))}, but is {excerpt(value)}")
    return value


def checked_id(id: object) -> int:
    if type(id) is not int or not 0 <= id < MAX_IDS:
        raise InvalidVocabulary(f"{excerpt(id)} is not an id from 0 to {MAX_IDS - 1:,}")
    return id


def vocabulary_from(ids: Mapping[str, Any]) -> Vocabulary:
    tokens: list[bytes | None] = [None] * (max(map(checked_id, ids.values()), default=-1) + 1)
    for token, id in ids.items():
        if tokens[id] is not None:
            raise InvalidVocabulary(f"id {id} belongs to two tokens")
        tokens[id] = token.encode()
    return Vocabulary(tokens)

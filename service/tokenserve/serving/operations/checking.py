"""Validates a request's fields, and remembers the result for requests that differ only in their text.

A client sends the same few options with every text, and validating those takes longer than tokenizing a prompt.
"""

from typing import Any

from tokenserve.base.validation import Schema, validated
from tokenserve.serving.operations.copying import copy_with

MOST_REMEMBERED, MOST_FIELDS, LONGEST_OPTION = 256, 16, 256

# A valid request, without its text, for each schema and set of options.
_remembered: dict[tuple[Any, ...], Any] = {}


def checked(schema: type[Schema], fields: dict[str, Any]) -> Schema:
    """What `validated` gives. The schema must be a Request's, whose `text_field` says which field may differ."""
    text_field: str = schema.text_field  # type: ignore[attr-defined]
    text = fields.get(text_field)
    if type(text) is not str or (key := _options_key(schema, fields, text_field)) is None:
        return validated(schema, fields)
    if (known := _remembered.get(key)) is not None:
        return copy_with(known, text_field, text)  # type: ignore[no-any-return]
    request = validated(schema, fields)
    if len(_remembered) >= MOST_REMEMBERED:
        _remembered.clear()
    _remembered[key] = copy_with(request, text_field, "")
    return request


def _options_key(schema: type, fields: dict[str, Any], text_field: str) -> tuple[Any, ...] | None:
    """None unless the options are few, small and plain. Types are part of the key, since 1 equals true and 1.0."""
    if len(fields) > MOST_FIELDS:
        return None
    key: list[Any] = [schema]
    for name, value in fields.items():
        if name == text_field:
            continue
        kind = type(value)
        if kind is float:
            value = value.hex()  # This tells -0.0 from 0.0.
        elif not (kind is bool or kind is int or value is None or (kind is str and len(value) <= LONGEST_OPTION)):
            return None
        if len(name) > LONGEST_OPTION:
            return None
        key.append((name, kind, value))
    return tuple(key)

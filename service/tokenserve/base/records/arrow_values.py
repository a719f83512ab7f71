"""Arrow's values as the JSON values that they were made from."""

from collections.abc import Callable
from typing import Any

from tokenserve.base.records.json_values import Damaged, parsed
from tokenserve.errors import InvalidField, excerpt

Converter = Callable[[Any], Any]


def refuse(value: Any) -> Any:
    """pyarrow reads a string such as "2024-05-01" as a time, and how it was written is then lost."""
    cause = f"it holds {excerpt(value)}, which JSON cannot"
    raise InvalidField(cause, remedy="store the chat, or its calls' arguments, as a string of JSON")


def as_text(value: Any) -> str:
    return str(value.isoformat() if hasattr(value, "isoformat") else value)


def converter_for(kind: Any, other: Converter = refuse) -> Converter:
    """A function for what `to_pylist` gives for this type. `other` is given what JSON has no type for.

    A struct has every key that any row has, so its nulls are taken for keys that were absent.
    """
    convert = _converter_of_values(kind, other)
    return lambda value: None if value is None else convert(value)


def _converter_of_values(kind: Any, other: Converter) -> Converter:
    name = str(kind)
    if name.startswith("extension<arrow.json"):
        return lambda text: other(text) if isinstance(value := parsed(text), Damaged) else value
    if name.startswith("struct<"):
        members = {child.name: _converter_of_values(child.type, other) for child in kind}
        return lambda struct: {key: members[key](value) for key, value in struct.items() if value is not None}
    if name.startswith("map<"):
        item = converter_for(kind.item_type, other)
        return lambda pairs: {str(key): item(value) for key, value in pairs}
    if name.startswith("dictionary<"):
        return _converter_of_values(kind.value_type, other)
    if hasattr(kind, "value_type"):
        item = converter_for(kind.value_type, other)
        return lambda items: list(map(item, items))
    return lambda value: value if isinstance(value, str | int | float) else other(value)

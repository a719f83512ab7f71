"""How llama.cpp's Jinja turns values into text, which is not as Python does."""

import math
from collections.abc import Iterator
from typing import Any

from jinja2 import Undefined

from tokenserve.base.budget import tick
from tokenserve.base.json.writer import to_json
from tokenserve.chat.kernels.output import concat


def printed(value: Any) -> str:
    """What {{ value }} writes: the items of a list end to end, and nothing for a dict or none.

    >>> printed(0.1234567), printed(2.0), printed(None)
    ('0.123457', '2.0', '')
    """
    if type(value) is str:
        return value
    if isinstance(value, list | tuple):
        return concat(map(_printed_item, value))
    return "" if isinstance(value, dict) else as_operand(value)


def as_operand(value: Any) -> str:
    """What a value adds to a text that it is joined to with + or ~."""
    if type(value) is str:
        return value
    if value is None or isinstance(value, Undefined):
        return ""
    # A template that only joins a value has not looked into it, and a copy hides it from the probes in capabilities.py.
    return as_text(value.copy() if isinstance(value, dict | list) else value)


def comparable(value: Any) -> Any:
    """A list or dict that holds another is equal to nothing, not even to itself."""
    if not isinstance(value, dict | list):
        return value
    items = value.values() if isinstance(value, dict) else value
    return math.nan if any(isinstance(item, dict | list) for item in items) else value


def as_text(value: Any) -> str:
    """What a filter for texts makes of a value."""
    if isinstance(value, list | tuple | dict):
        return concat(_shown(value))
    if type(value) is not float:
        return str(value)
    digits = format(value, "f").rstrip("0")
    return f"{digits}0" if digits.endswith(".") else digits


def _printed_item(item: Any) -> str:
    tick()
    return printed(item)


def _shown(value: Any) -> Iterator[str]:
    """Like repr, but a text in single quotes has no escapes."""
    tick()
    if isinstance(value, str):
        yield to_json(value) if "'" in value else f"'{value}'"
    elif isinstance(value, dict):
        yield "{"
        for at, (key, item) in enumerate(value.items()):
            yield from (", " if at else "", *_shown(key), ": ")
            yield from _shown(item)
        yield "}"
    elif isinstance(value, list | tuple):
        yield "[" if isinstance(value, list) else "("
        for at, item in enumerate(value):
            yield ", " if at else ""
            yield from _shown(item)
        yield "]" if isinstance(value, list) else ",)" if len(value) == 1 else ")"
    else:
        yield as_text(value)

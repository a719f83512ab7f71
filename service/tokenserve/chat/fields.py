"""Takes fields from a request's JSON, and names the one that is wrong. `within` is the path of the object."""

from collections.abc import Iterator, Mapping
from typing import Any

from tokenserve.chat.chat import Json
from tokenserve.errors import InvalidField

DESCRIPTIONS = {str: "text", bool: "true or false", dict: "an object", list: "a list of objects"}

Located = tuple[Json, str]  # An object, and its path.


def optional(fields: Mapping[str, Any], name: str, kind: type, within: str = "") -> Any:
    value = fields.get(name)
    if value is not None and not isinstance(value, kind):
        raise InvalidField(f"{_path(within, name)} should be {DESCRIPTIONS[kind]}", param=_path(within, name))
    return value


def required(fields: Mapping[str, Any], name: str, kind: type, within: str = "") -> Any:
    if (value := optional(fields, name, kind, within)) is None:
        raise InvalidField(f"{_path(within, name)} is required", param=_path(within, name))
    return value


def objects(fields: Mapping[str, Any], name: str, within: str = "") -> list[Json] | None:
    items: list[Json] | None = optional(fields, name, list, within)
    for at, item in enumerate(items or ()):
        if not isinstance(item, dict):
            path = f"{_path(within, name)}[{at}]"
            raise InvalidField(f"{path} should be an object", param=path)
    return items


def located(fields: Mapping[str, Any], name: str, within: str = "") -> Iterator[Located]:
    """Each object of a list, with its path.

    >>> list(located({"content": [{"text": "Hi"}]}, "content", "messages[0]"))
    [({'text': 'Hi'}, 'messages[0].content[0]')]
    """
    path = _path(within, name)
    return ((item, f"{path}[{at}]") for at, item in enumerate(objects(fields, name, within) or ()))


def _path(within: str, name: str) -> str:
    return f"{within}.{name}" if within else name

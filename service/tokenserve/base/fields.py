"""Takes values from a request's JSON, and names the one that is wrong. Both rendering and billing read with these.

`param` is the path of a value, such as "messages[0].role", and `within` is the path of the object that holds one.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from tokenserve.errors import InvalidField, excerpt

DESCRIPTIONS = {str: "text", bool: "true or false", dict: "an object", list: "a list of objects"}

Json = dict[str, Any]
Located = tuple[Json, str]  # An object, and its path.


def optional(fields: Mapping[str, Any], name: str, kind: type, within: str = "") -> Any:
    value = fields.get(name)
    if value is not None and not isinstance(value, kind):
        raise _wrong_type(value, kind, _path(within, name))
    return value


def required(fields: Mapping[str, Any], name: str, kind: type, within: str = "") -> Any:
    if (value := optional(fields, name, kind, within)) is None:
        raise InvalidField(f"{_path(within, name)} is required", param=_path(within, name))
    return value


def located(fields: Mapping[str, Any], name: str, within: str = "") -> Iterator[Located]:
    """Each object of a list, with its path.

    >>> list(located({"content": [{"text": "Hi"}]}, "content", "messages[0]"))
    [({'text': 'Hi'}, 'messages[0].content[0]')]
    """
    path = _path(within, name)
    return ((item, f"{path}[{at}]") for at, item in enumerate(objects(fields.get(name), path)))


def objects(value: object, param: str) -> list[Json]:
    """Null is taken for an empty list, as it is for an empty object and an empty text in the next two."""
    if value is None:
        return []
    if not isinstance(value, list):
        raise _wrong_type(value, list, param)
    for at, item in enumerate(value):
        if not isinstance(item, dict):
            raise _wrong_type(item, dict, f"{param}[{at}]")
    return value


def object_of(value: object, param: str) -> Json:
    if not isinstance(value, dict | None):
        raise _wrong_type(value, dict, param)
    return value or {}


def text_of(value: object, param: str) -> str:
    if not isinstance(value, str | None):
        raise _wrong_type(value, str, param)
    return value or ""


def objects_in(value: object) -> list[Json]:
    """This and the next pass over what has another type, where `objects` and `object_of` refuse it."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def object_in(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def blocks_of(content: object, param: str) -> list[Json]:
    """Content that is a string is one block of text."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else objects(content, param)


def label_of(value: object) -> str:
    """A value that should be a word, such as a type or an id, as text. A list or an object may be too large to write.

    >>> label_of("image"), label_of(7), label_of(["image"])
    ('image', '7', 'a list')
    """
    return "a list" if isinstance(value, list) else "an object" if isinstance(value, dict) else str(value)


def name_of(value: object, param: str) -> str:
    """A name that is counted, as text."""
    if isinstance(value, list | dict):
        raise InvalidField(f"{param} has {label_of(value)} where text belongs", param=param)
    return str(value)


def asked_output(request: Json, *names: str) -> int:
    return next(filter(None, (count_in(request.get(name), below=1 << 40) for name in names)), 0)


def count_in(value: object, below: int) -> int:
    """A positive whole number, written in any way that some provider takes, or else 0.

    >>> [count_in(value, below=100) for value in (16, 16.0, "16", 16.5, True, -1, 100)]
    [16, 16, 16, 0, 0, 0, 0]
    """
    if isinstance(value, str) and len(value) < 20 and value.isdecimal():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return 0
    return int(value) if 0 < value < below and value % 1 == 0 else 0


def _wrong_type(value: object, kind: type, param: str) -> InvalidField:
    cause = f"{param} should be {DESCRIPTIONS[kind]}"
    if kind is str:
        cause += f", but is {label_of(value) if isinstance(value, list | dict) else excerpt(value)}"
    return InvalidField(cause, param=param)


def _path(within: str, name: str) -> str:
    return f"{within}.{name}" if within else name

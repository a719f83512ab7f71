"""Tolerant ways to walk a provider's JSON."""

from tokenserve.billing.counting.conversation import Json
from tokenserve.errors import InvalidField, excerpt


def objects(value: object, param: str) -> list[Json]:
    if value is None:
        return []
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise InvalidField(f"{param} should be a list of objects", param=param)
    return value


def object_of(value: object, param: str) -> Json:
    if not isinstance(value, dict | None):
        raise InvalidField(f"{param} should be an object", param=param)
    return value or {}


def text_of(value: object, param: str) -> str:
    if not isinstance(value, str | None):
        shown = label_of(value) if isinstance(value, list | dict) else excerpt(value)
        raise InvalidField(f"{param} should be text, but is {shown}", param=param)
    return value or ""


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


def parts_of(content: object, param: str) -> list[Json]:
    """Content that is a string is one text part."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else objects(content, param)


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

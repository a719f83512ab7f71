"""Tolerant ways to walk a provider's JSON."""

from tokenserve.billing.conversation import Json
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
    return next((request[name] for name in names if type(request.get(name)) is int and 0 < request[name] < 1 << 40), 0)

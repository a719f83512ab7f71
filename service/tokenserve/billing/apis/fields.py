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
        raise InvalidField(f"{param} should be text, but is {excerpt(value)}", param=param)
    return value or ""


def parts_of(content: object, param: str) -> list[Json]:
    """Content that is a string is one text part."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else objects(content, param)


def asked_output(request: Json, *names: str) -> int:
    return next((request[name] for name in names if type(request.get(name)) is int and 0 < request[name] < 1 << 40), 0)

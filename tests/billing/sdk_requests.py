"""Walks a request type of an SDK, and makes for each field some small requests that differ in that field alone."""

from collections.abc import Iterable, Sequence
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Literal, NotRequired, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict

from tests.billing.counted import png

ABSENT = object()
TEXTS = ["a", "a text that has many more words in it"]
OBJECTS = [{"type": "object", "properties": {name: {"type": "string"} for name in names}} for names in ("a", "abcdef")]
IMAGES = [png(40, 40), png(3000, 1500)]
IMAGE_URLS = [f"data:image/png;base64,{image}" for image in reversed(IMAGES)]
# Fields in which arbitrary text would only be refused.
SAMPLES = {"url": IMAGE_URLS, "image_url": IMAGE_URLS, "data": IMAGES, "mime_type": ["image/png", "audio/wav"]}


def variations(shape, base):
    """Gives each field's path, such as `messages.content(image).source(url).url`, with its requests.

    The requests are `base` with one of its fields set or replaced.
    """
    for name, (hint, is_required) in _fields(shape).items():
        yield from _vary(hint, name, name, _setter(base, name, lambda request: request), is_required, (shape,))


def _vary(hint, name, path, put, is_required, outer_shapes):
    """`put` makes the whole request from a value for this field."""
    without = [] if is_required else [put(ABSENT)]
    for option in _options(hint):
        if _is_list(option):
            (item,) = get_args(option)

            def put_item(value):
                return put([] if value is ABSENT else [value])

            yield from _vary(item, name, path, put_item, False, outer_shapes)
        elif not is_typeddict(option):
            yield path, [*without, *map(put, _samples(option, name))]
        elif option not in outer_shapes:
            smallest, tag = _smallest(option), _tag(option)
            here = f"{path}({tag})" if tag else path
            if tag:
                yield here, [put(ABSENT), put(smallest)]
            for key, (inner, is_needed) in _fields(option).items():
                if not (tag and key == "type"):
                    put_field = _setter(smallest, key, put)
                    yield from _vary(inner, key, f"{here}.{key}", put_field, is_needed, (*outer_shapes, option))


def _setter(owner, key, put_owner):
    others = {name: value for name, value in owner.items() if name != key}
    return lambda value: put_owner(others if value is ABSENT else others | {key: value})


@cache
def _fields(shape):
    """Each field's type, and whether it is required."""
    hints = get_type_hints(shape, include_extras=True)
    return {name: (hint, get_origin(hint) is Required) for name, hint in hints.items()}


def _options(hint):
    origin = get_origin(hint)
    if origin in (Required, NotRequired, Annotated):
        return _options(get_args(hint)[0])
    if origin in (Union, UnionType):
        return [option for each in get_args(hint) for option in _options(each)]
    return [] if hint is NoneType else [hint]


def _is_list(hint):
    origin = get_origin(hint)
    return origin in (list, Iterable, Sequence) or getattr(origin, "__name__", "") == "SequenceNotStr"


def _tag(shape):
    """The value of `type` that tells this shape from the others in a union."""
    hint, _ = _fields(shape).get("type", (NoneType, False))
    values = [value for option in _options(hint) if get_origin(option) is Literal for value in get_args(option)]
    return values[0] if len(values) == 1 else None


def _smallest(hint, name=""):
    if is_typeddict(hint):
        required = {key: _smallest(inner, key) for key, (inner, is_required) in _fields(hint).items() if is_required}
        return required | ({"type": tag} if (tag := _tag(hint)) else {})
    option = _options(hint)[0]
    if is_typeddict(option):
        return _smallest(option)
    return [_smallest(get_args(option)[0], name)] if _is_list(option) else _samples(option, name)[0]


def _samples(hint, name):
    if get_origin(hint) is Literal:
        return get_args(hint)
    if isinstance(hint, type) and issubclass(hint, Enum):
        return [member.value for member in hint]
    if hint in (str, bytes):
        return SAMPLES.get(name, TEXTS)
    return {bool: [True, False], int: [1, 1000], float: [0.5, 1.0]}.get(hint, OBJECTS)

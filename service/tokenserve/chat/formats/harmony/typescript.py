"""Tools as the TypeScript declarations that gpt-oss was trained on.

The text is not always valid TypeScript. Its oddities, such as an object's description standing twice, are part of the
format. Each function is a generator of the text's pieces, and `margin` is the indent of the lines that it starts.
"""

import re
import sys
from collections.abc import Iterator
from typing import Any

import orjson

from tokenserve.base.fields import Json, object_in
from tokenserve.base.json.writer import to_json
from tokenserve.chat.kernels.output import join
from tokenserve.errors import InvalidField

SIMPLE_TYPES = {"number": "number", "integer": "number", "boolean": "boolean"}
LINE = re.compile(r".*+\n|.+")
SIXTY_FOUR_BITS = range(-(1 << 63), 1 << 64)


def declarations(functions: list[Json]) -> Iterator[str]:
    r"""
    >>> schema = {"type": "object", "properties": {"city": {"type": "string", "default": "Oslo"}}}
    >>> print(*declarations([{"name": "weather", "description": "Today's.", "parameters": schema}]), sep="")
    namespace functions {
    <BLANKLINE>
    // Today's.
    type weather = (_: {
    city?: string, // default: "Oslo"
    }) => any;
    <BLANKLINE>
    } // namespace functions
    """
    yield "namespace functions {\n\n"
    for function in functions:
        yield from _comment_lines(_text(function, "description") or "")
        if (parameters := function.get("parameters")) is None:
            yield f"type {function['name']} = () => any;\n\n"
        else:
            yield f"type {function['name']} = (_: {_type(parameters, '')}) => any;\n\n"
    yield "} // namespace functions"


def _comment_lines(text: str) -> Iterator[str]:
    for line in LINE.finditer(text):
        yield "// " + line[0].removesuffix("\r\n").removesuffix("\n") + "\n"


def _type(schema: object, margin: str) -> str:
    if not isinstance(schema, dict):
        return "any"
    if isinstance(variants := schema.get("oneOf"), list):
        return join(_union(variants, margin), "")
    match kind := schema.get("type"):
        case list():
            return (
                join(("number" if each == "integer" else each for each in kind if isinstance(each, str)), " | ")
                or "any"
            )
        case "object":
            return join(_object(schema, margin), "")
        case "string":
            return join((f'"{each}"' for each in _list(schema, "enum") if isinstance(each, str)), " | ") or "string"
        case "array":
            return f"{_type(schema['items'], margin)}[]" if "items" in schema else "Array<any>"
    return SIMPLE_TYPES.get(kind, "any") if isinstance(kind, str) else "any"


def _nullable_type(schema: Json, margin: str) -> str:
    written = _type(schema, margin)
    return f"{written} | null" if schema.get("nullable") is True and "null" not in written else written


def _union(variants: list[Any], margin: str) -> Iterator[str]:
    for variant in map(object_in, variants):
        yield f"\n{margin} | {_nullable_type(variant, margin + '   ')}"
        yield _trailing(_text(variant, "description"), _default(variant, quotes_enums=True))


def _object(schema: Json, margin: str) -> Iterator[str]:
    yield _comment(_text(schema, "description"), margin) + "{\n"
    needed = {name for name in _list(schema, "required") if isinstance(name, str)}
    for name, given in object_in(schema.get("properties")).items():
        member, label = object_in(given), f"{margin}{name}{'' if name in needed else '?'}:"
        yield from _heading(member, margin)
        if isinstance(member.get("oneOf"), list):
            yield from _union_member(member, label, margin)
        else:
            default = None if "oneOf" in member else _default(member)
            yield f"{label} {_nullable_type(member, margin + '    ')},{_trailing(default)}\n"
    yield margin + "}"


def _heading(member: Json, margin: str) -> Iterator[str]:
    if (title := _text(member, "title")) is not None:
        yield f"{margin}// {title}\n{margin}//\n"
    if "oneOf" not in member:
        yield _comment(_text(member, "description"), margin)
    if examples := _list(member, "examples"):
        yield _comment("Examples:", margin)
        yield from (_comment(f'- "{example}"', margin) for example in examples if isinstance(example, str))


def _union_member(member: Json, label: str, margin: str) -> Iterator[str]:
    """The member's description stands above it, unless its first variant has the same one."""
    variants, description = [*map(object_in, member["oneOf"])], _text(member, "description")
    above = None if variants and _text(variants[0], "description") == description else description
    yield f"{_comment(above, margin)}{_comment(_default(member), margin)}{label}\n"
    for at, variant in enumerate(variants):
        own = _text(variant, "description")
        if own == description or (at == 0 and above is not None):
            own = None
        yield f"{margin} | {_nullable_type(variant, margin + '   ')}{_trailing(own, _default(variant))}\n"
    yield margin + ",\n"


def _default(schema: Json, quotes_enums: bool = False) -> str | None:
    if "default" not in schema:
        return None
    value, is_enum = schema["default"], bool(_list(schema, "enum"))
    if not isinstance(value, str) or (is_enum and quotes_enums):
        return f"default: {_compact_json(value)}"
    return f"default: {value}" if is_enum else f'default: "{value}"'


def _compact_json(value: object) -> str:
    """As Rust writes it, which differs from Python in numbers: 1e-7 has no 0 in its exponent."""
    if isinstance(value, list):
        return f"[{join(map(_compact_json, value), ',')}]"
    if isinstance(value, dict):
        members = (f"{_compact_json(key)}:{_compact_json(each)}" for key, each in value.items())
        return f"{{{join(members, ',')}}}"
    if isinstance(value, str):
        return to_json(value)
    if isinstance(value, int) and value not in SIXTY_FOUR_BITS:
        if abs(value) > sys.float_info.max:
            raise InvalidField("a number in a tool's schema is too large for this model's chat format", param="tools")
        value = float(value)
    return orjson.dumps(value).decode()


def _comment(text: str | None, margin: str) -> str:
    return "" if text is None else f"{margin}// {text}\n"


def _trailing(*comments: str | None) -> str:
    present = [comment for comment in comments if comment is not None]
    return f" // {' '.join(present)}" if present else ""


def _text(schema: Json, key: str) -> str | None:
    return value if isinstance(value := schema.get(key), str) else None


def _list(schema: Json, key: str) -> list[Any]:
    return value if isinstance(value := schema.get(key), list) else []

"""Gemini counts the strings in a request, and from 2.5 on some tokens for their structure too."""

import math
import re
from dataclasses import dataclass

from tokenserve.billing.conversation import Conversation, Count, Image, Tally, as_value

TILE, SMALL_IMAGE, THIRD_GENERATION_IMAGE = 258, 384, 1080


@dataclass(frozen=True, slots=True)
class Framing:
    message: int
    tool: int
    parameters: int  # If a tool has any.
    field: int
    call: int


def version_of(model: str) -> float:
    found = re.search(r"-(\d(?:\.\d)?)(?!\d)", model)
    return float(found[1]) if found else 3


def count_request(read: Conversation, model: str, count: Count) -> Tally:
    version = version_of(model)
    framing = (
        Framing(0, 0, 1, 1, 0)
        if version < 2.5
        else Framing(1, 18, 0, 9, 10)
        if version < 3
        else Framing(1, 13, 12, 10, 10)
    )
    tally = Tally(images=read.count_images(lambda image: image_tokens(image, version)))
    for message in read.messages:
        values = [[call.name, as_value(call.arguments)] for call in message.calls]
        values += [[result.name, result.value] for result in message.results]
        tally.messages.append(sum(map(count, message.texts)) + _strings(values, count))
        tally.framing += framing.message + framing.call * len(values)
    for tool in read.tools:
        parameters = tool.get("parameters")
        tally.tools += framing.tool + _strings([tool.get("name"), tool.get("description")], count)
        tally.tools += _schema(parameters, framing.field, count)
        tally.tools += framing.parameters * (isinstance(parameters, dict) and bool(parameters.get("properties")))
    if read.schema and version < 2.5:
        tally.schema = _schema(read.schema.get("schema"), framing.field, count)
    return tally


def _strings(value: object, count: Count) -> int:
    if isinstance(value, dict):
        return sum(count(key) + _strings(item, count) for key, item in value.items())
    if isinstance(value, list):
        return sum(_strings(item, count) for item in value)
    return count(value) if isinstance(value, str) else 0


def _schema(schema: object, per_field: int, count: Count) -> int:
    if isinstance(schema, list):
        return sum(_schema(option, per_field, count) + per_field // 2 for option in schema)
    if not isinstance(schema, dict):
        return 0
    total = _strings([schema.get(key) for key in ("description", "format", "enum", "required")], count)
    for key in ("properties", "$defs", "definitions"):
        fields = schema[key] if isinstance(schema.get(key), dict) else {}
        total += sum(per_field + count(name) + _schema(field, per_field, count) for name, field in fields.items())
    nested = [schema[key] for key in ("items", "anyOf", "any_of", "oneOf", "allOf") if key in schema]
    return total + sum(_schema(inner if isinstance(inner, list) else [inner], per_field, count) for inner in nested)


def image_tokens(image: Image, version: float) -> int | None:
    if version >= 3:
        return THIRD_GENERATION_IMAGE
    if version != 2 or (image.size and max(image.size) <= SMALL_IMAGE):
        return TILE
    if image.size is None:
        return None
    side = min(max(min(image.size) / 1.5, 256), 768)
    return TILE * (1 + math.ceil(image.size[0] / side) * math.ceil(image.size[1] / side))

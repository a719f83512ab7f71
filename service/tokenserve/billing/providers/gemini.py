"""Gemini counts the strings in a request, and from 2.5 on some tokens for their structure too."""

import math
import re
from dataclasses import dataclass

from tokenserve.billing.call_arguments import parsed_arguments
from tokenserve.billing.conversation import Conversation, Count, Image, Tally
from tokenserve.billing.meter import Meter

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
    meter = read.meter
    walker = Walker(count, framing.field, meter)
    for message in meter.paced(read.messages):
        tokens = sum(map(count, meter.paced(message.texts)))
        for call in meter.paced(message.calls):
            tokens += count(call.name) + walker.strings(parsed_arguments(call.arguments, meter))
        for result in meter.paced(message.results):
            tokens += count(result.name) + walker.strings(result.value)
        tally.messages.append(tokens)
        tally.framing += framing.message + framing.call * (len(message.calls) + len(message.results))
    for tool in meter.paced(read.tools):
        parameters = tool.get("parameters")
        tally.tools += framing.tool + walker.strings([tool.get("name"), tool.get("description")])
        tally.tools += walker.schema(parameters)
        tally.tools += framing.parameters * (isinstance(parameters, dict) and bool(parameters.get("properties")))
    if read.schema and version < 2.5:
        tally.schema = walker.schema(read.schema.get("schema"))
    return tally


@dataclass(frozen=True, slots=True)
class Walker:
    """Counts the tokens in JSON values. It visits each part once, and leaves references as they are written."""

    count: Count
    per_field: int
    meter: Meter

    def strings(self, value: object) -> int:
        if isinstance(value, dict):
            return sum(self.count(key) + self.strings(item) for key, item in self.meter.paced(value.items()))
        if isinstance(value, list):
            return sum(map(self.strings, self.meter.paced(value)))
        return self.count(value) if isinstance(value, str) else 0

    def schema(self, schema: object) -> int:
        if isinstance(schema, list):
            return sum(self.schema(option) + self.per_field // 2 for option in self.meter.paced(schema))
        if not isinstance(schema, dict):
            return 0
        total = 0
        for key, value in self.meter.paced(schema.items()):
            if key in ("description", "format", "enum", "required"):
                total += self.strings(value)
            elif key in ("properties", "$defs", "definitions") and isinstance(value, dict):
                for name, field in self.meter.paced(value.items()):
                    total += self.per_field + self.count(name) + self.schema(field)
            elif key in ("items", "anyOf", "any_of", "oneOf", "allOf"):
                total += self.schema(value if isinstance(value, list) else [value])
        return total


def image_tokens(image: Image, version: float) -> int | None:
    if version >= 3:
        return THIRD_GENERATION_IMAGE
    if version != 2 or (image.size and max(image.size) <= SMALL_IMAGE):
        return TILE
    if image.size is None:
        return None
    side = min(max(min(image.size) / 1.5, 256), 768)
    return TILE * (1 + math.ceil(image.size[0] / side) * math.ceil(image.size[1] / side))

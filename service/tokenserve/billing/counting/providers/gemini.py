"""Gemini counts the strings in a request, and from 2.5 on some tokens for their structure too."""

import math
import re

from tokenserve.base.budget import Budget
from tokenserve.base.fields import Json, name_of, text_of
from tokenserve.base.frozen import frozen
from tokenserve.base.json.reader import parsed_arguments
from tokenserve.base.json.writer import compact
from tokenserve.billing.counting.conversation import Breakdown, Conversation, Image, TextCounter
from tokenserve.billing.counting.providers.gemini_declarations import declaration
from tokenserve.billing.counting.providers.gemini_python import python_declaration
from tokenserve.billing.counting.providers.gemini_schemas import inlined
from tokenserve.billing.counting.providers.tables import row_for

BILLED_STRINGS = ("description", "format", "enum", "required", "propertyOrdering", "property_ordering")


@frozen
class Framing:
    """A row of gemini.toml, which explains the fields."""

    message: int
    call: int
    tool_style: str
    tool: int
    bills_schema: bool
    image_style: str
    tile: int
    one_tile_side: int
    grid_cells: int
    resolutions: dict[str, int]


def version_of(model: str) -> float:
    """
    >>> version_of("gemini-2.5-flash"), version_of("gemini-flash-latest")
    (2.5, 3.0)
    """
    found = re.search(r"-(\d(?:\.\d)?)(?!\d)", model)
    return float(found[1]) if found else 3.0


def count_request(read: Conversation, model: str, count: TextCounter) -> Breakdown:
    framing, budget = Framing(**row_for("gemini", model)), read.budget
    breakdown = Breakdown(images=read.count_images(lambda image: image_tokens(image, framing)))
    walker = ValueCounter(count, budget)
    for message in budget.paced(read.messages):
        tokens = sum(map(count, budget.paced(message.texts)))
        for call in budget.paced(message.calls):
            tokens += count(call.name) + walker.values(parsed_arguments(call.arguments, budget))
        for result in budget.paced(message.results):
            tokens += count(result.name) + walker.values(result.value)
        breakdown.messages.append(tokens)
        breakdown.framing += framing.message * (read.system_has_role or not message.is_system)
        breakdown.framing += framing.call * (len(message.calls) + len(message.results))
    breakdown.tools = sum(framing.tool + _tool(tool, framing.tool_style, walker) for tool in budget.paced(read.tools))
    if read.schema and framing.bills_schema:
        breakdown.schema = walker.schema(inlined(read.schema.get("schema"), budget))
    return breakdown


@frozen
class ValueCounter:
    """Counts the tokens in JSON values without their punctuation. It visits each part once."""

    count: TextCounter
    budget: Budget

    def values(self, value: object) -> int:
        if isinstance(value, dict):
            return sum(self.count(key) + self.values(item) for key, item in self.budget.paced(value.items()))
        if isinstance(value, list):
            return sum(map(self.values, self.budget.paced(value)))
        if isinstance(value, str):
            return self.count(value)
        return self.count(compact(value, self.budget)) if type(value) in (int, float) else 0

    def schema(self, schema: Json) -> int:
        """The schema comes from `inlined`."""
        total = ("type" in schema) + sum(self.values(schema.get(key)) for key in BILLED_STRINGS)
        for name, field in self.budget.paced(schema.get("properties", {}).items()):
            total += self.count(name) + self.schema(field)
        total += sum(map(self.schema, self.budget.paced(schema.get("anyOf", []))))
        return total + (self.schema(schema["items"]) if "items" in schema else 0)


def _tool(tool: Json, style: str, walker: ValueCounter) -> int:
    count, budget = walker.count, walker.budget
    name, description = name_of(tool.get("name") or "", "tools"), text_of(tool.get("description"), "tools")
    if style == "strings":
        # These models are not billed for a schema that is given as parametersJsonSchema.
        schemas = (inlined(tool.get(key), budget) for key in ("parameters", "response"))
        return count(name) + count(description) + sum(map(walker.schema, schemas))
    parameters, response = (
        inlined(tool.get(key) or tool.get(f"{key}JsonSchema"), budget) for key in ("parameters", "response")
    )
    if style == "python":
        return count(python_declaration(name, description, parameters, response, budget))
    return count(
        declaration(name, {"description": description, "parameters": parameters, "response": response}, budget)
    )


def image_tokens(image: Image, framing: Framing) -> int | None:
    if image.detail in framing.resolutions:
        return framing.resolutions[image.detail]
    if framing.image_style == "grid":
        return _grid(*(image.size or (1, 1)), framing.grid_cells)
    if framing.image_style == "flat" or (image.size and max(image.size) <= framing.one_tile_side):
        return framing.tile
    if image.size is None:
        return None
    side = min(max(min(image.size) / 1.5, 256), 768)
    return framing.tile * (1 + math.ceil(image.size[0] / side) * math.ceil(image.size[1] / side))


def _grid(width: int, height: int, cells: int) -> int:
    """The cells of the largest grid that has the image's shape. One of 60 by 30 pixels has 47 by 23.

    >>> _grid(60, 30, 1120)
    1081
    """
    across, down = math.isqrt(cells * width // height), math.isqrt(cells * height // width)
    return min(max(across, 1) * max(down, 1), cells)

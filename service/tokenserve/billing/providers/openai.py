"""OpenAI writes tools and schemas into the system message, and frames every message."""

import math
from dataclasses import dataclass

from tokenserve.billing.conversation import Conversation, Count, Image, Message, Tally, shrunk
from tokenserve.billing.json_text import as_text
from tokenserve.billing.meter import Meter
from tokenserve.billing.providers.openai_schemas import ToolWriter, response_format

MESSAGE = 4
PARALLEL_CALL = 4
TILE, PATCH, MAX_PATCHES = 512, 32, 1536
# By the start of the model's name: tokens for an image and for each tile, or a multiple of its patches.
TILED = {"gpt-4o-mini": (2833, 5667), "gpt-5": (70, 140), "o1": (75, 150), "o3": (75, 150), "": (85, 170)}
PATCHED = {
    "gpt-4.1-mini": 1.62,
    "gpt-4.1-nano": 2.46,
    "o4-mini": 1.72,
    "gpt-5-mini": 1.2,
    "gpt-5-nano": 1.5,
    "gpt-5.": 1.2,
}


@dataclass(frozen=True, slots=True)
class Framing:
    """Each pair is for Chat Completions and for Responses."""

    style: str  # Of tool declarations.
    primer: int
    tools: tuple[int, int]
    schema: tuple[int, int]
    call: tuple[int, int]
    names_choice: bool


def framing_for(model: str) -> Framing:
    if model == "gpt-4" or model.startswith(("gpt-3", "gpt-4-")):
        return Framing("indented", 3, (-1, -1), (0, 0), (7, 7), True)
    if model.startswith(("gpt-4", "chatgpt-4")):
        return Framing("one line", 3, (-1, -3), (1, 1), (10, 9), True)
    if model.startswith("gpt-5"):
        return Framing("lines", 2, (80, 2), (0, 0), (15, 17), False)
    return Framing("lines", 10 if model.startswith("o1-mini") else 2, (-1, 2), (0, 0), (15, 15), False)


def count_request(read: Conversation, model: str, count: Count) -> Tally:
    framing, responses = framing_for(model), read.api == "openai-responses"
    tally = Tally(framing=framing.primer, images=read.count_images(lambda image: image_tokens(image, model)))
    meter = read.meter
    # Any number of results may repeat the name of one call, so its tokens are remembered.
    name_tokens = {call.id: count(call.name) for message in read.messages for call in meter.paced(message.calls)}
    for message in meter.paced(read.messages):
        tally.messages.append(_content(message, name_tokens, count, meter))
        tally.framing += MESSAGE * (
            bool(message.role) and (any(message.texts) or not (message.calls or message.results))
        )
        tally.framing += (MESSAGE - 1) * len(message.results)
        tally.framing += len(message.calls) * (framing.call[responses] + PARALLEL_CALL * (len(message.calls) > 1))
    if not read.tools and not read.schema:
        return tally
    has_system = bool(read.messages) and read.messages[0].is_system
    tally.framing += MESSAGE * (not has_system and not responses)
    # Text can merge across the join, so each part is what it adds to the end of what is before it.
    before = "".join(read.messages[0].texts)[-64:] if has_system else ""

    def added(text: str) -> int:
        return count(f"{before}\n\n{text}" if before else text) - count(before)

    if read.tools:
        declarations = ToolWriter(framing.style, meter).namespace(read.tools)
        tally.tools, before = added(declarations) + framing.tools[responses], declarations[-64:]
        if framing.names_choice and read.tool_choice == "named":
            tally.tools += count(read.chosen_tool) + (4 if read.legacy_functions else 7)
        tally.tools += framing.style == "indented" and read.tool_choice == "none"
    if read.schema:
        tally.schema = added(response_format(read.schema, meter)) + framing.schema[responses] * (not read.tools)
    return tally


def _content(message: Message, name_tokens: dict[str, int], count: Count, meter: Meter) -> int:
    total = sum(map(count, meter.paced(message.texts)))
    if message.name:
        # A name follows the role after a colon, with which it can merge into one token.
        total += count(f":{message.name}")
    for call in message.calls:
        meter.step()
        total += count(call.name) + count(as_text(call.arguments, meter))
    for result in message.results:
        meter.step()
        total += count(result.name) if result.name else name_tokens.get(result.id, 0)
        total += count(as_text(result.value, meter))
    return total


def image_tokens(image: Image, model: str) -> int | None:
    """
    >>> image_tokens(Image("", (2048, 4096)), "gpt-4o"), image_tokens(Image("", None, low_detail=True), "gpt-4o")
    (1105, 85)
    """
    if multiple := next((value for start, value in PATCHED.items() if model.startswith(start)), None):
        return image.size and math.ceil(_patches(*image.size) * multiple)
    base, per_tile = next(value for start, value in TILED.items() if model.startswith(start))
    if image.low_detail or image.size is None:
        return base if image.low_detail else None
    fitted = shrunk(image.size, 2048 / max(image.size))
    width, height = shrunk(fitted, 768 / min(fitted))
    return base + per_tile * math.ceil(width / TILE) * math.ceil(height / TILE)


def _patches(width: int, height: int) -> int:
    """
    >>> _patches(1024, 1024), _patches(1800, 2400)
    (1024, 1452)
    """
    across, down = width / PATCH, height / PATCH
    if math.ceil(across) * math.ceil(down) > MAX_PATCHES:
        scale = math.sqrt(MAX_PATCHES / (across * down))
        scale = min(max(math.floor(side * scale), 1) / side for side in (across, down))
        across, down = round(across * scale, 6), round(down * scale, 6)
    return min(math.ceil(across) * math.ceil(down), MAX_PATCHES)

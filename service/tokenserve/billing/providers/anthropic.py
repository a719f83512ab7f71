"""Claude's framing: small for messages, and a hidden prompt of hundreds of tokens for tools or a schema."""

import math
import re

from tokenserve.billing.call_arguments import parsed_arguments
from tokenserve.billing.conversation import Conversation, Count, Image, Tally, ToolCall, shrunk
from tokenserve.billing.json_text import as_text, spaced
from tokenserve.billing.meter import Meter

FURTHER_MESSAGE = 3
THINKING = {"enabled": 29, "adaptive": 17}
CALL, ARGUMENT, PARALLEL_CALLS, FURTHER_TOOL = 33, 15, 33, 4
SCHEMA, SCHEMA_GROWTH = 105, 1.35
PATCH = 28


def version_of(model: str) -> tuple[int, int]:
    """
    >>> [version_of(name) for name in ("claude-3-5-haiku-latest", "claude-sonnet-4-20250514", "claude-opus-4.7")]
    [(3, 5), (4, 0), (4, 7)]
    """
    found = re.search(r"-(\d)(?:[-.](\d\d?))?(?!\d)", model)
    return (int(found[1]), int(found[2] or 0)) if found else (5, 0)


def single_message_frame(version: tuple[int, int]) -> int:
    return 7 if version < (4, 7) else 11 if version < (4, 8) else 6


def count_request(read: Conversation, model: str, count: Count) -> Tally:
    version, meter = version_of(model), read.meter
    turns = sum(not message.is_system for message in read.messages)
    tally = Tally(images=read.count_images(lambda image: image_tokens(image, version)))
    tally.framing = single_message_frame(version) + FURTHER_MESSAGE * max(turns - 1, 0)
    tally.framing += THINKING.get(read.thinking, 0) * (version < (4, 7))
    for message in meter.paced(read.messages):
        texts = [*message.texts, *(as_text(result.value, meter) for result in meter.paced(message.results))]
        calls = sum(_call(call, count, meter) for call in meter.paced(message.calls))
        tally.messages.append(sum(map(count, meter.paced(texts))) + calls)
        tally.framing += (CALL + 2 * FURTHER_MESSAGE) * len(message.calls) + PARALLEL_CALLS * (len(message.calls) > 1)
    if read.tools:
        tally.tools = (
            _tool_prompt(version, read.tool_choice) + count(read.chosen_tool) + FURTHER_TOOL * (len(read.tools) - 1)
        )
        for tool in meter.paced(read.tools):
            declared = {
                "description": tool.get("description") or "",
                "name": tool.get("name"),
                "parameters": tool.get("parameters"),
            }
            tally.tools += count(spaced(declared, meter))
    if read.schema:
        tally.schema = SCHEMA + round(SCHEMA_GROWTH * count(spaced(read.schema.get("schema"), meter)))
    return tally


def _tool_prompt(version: tuple[int, int], choice: str) -> int:
    free, required, named = (
        (318, 320, 282) if version < (4, 5) else (499, 594, 598) if version < (4, 8) else (280, 375, 379)
    )
    return {"required": required, "named": named}.get(choice, free)


def _call(call: ToolCall, count: Count, meter: Meter) -> int:
    arguments = value if isinstance(value := parsed_arguments(call.arguments, meter), dict) else {}
    items = meter.paced(arguments.items())
    return count(call.name) + sum(ARGUMENT + count(key) + count(as_text(item, meter)) for key, item in items)


def image_tokens(image: Image, version: tuple[int, int]) -> int | None:
    """
    >>> image_tokens(Image("", (200, 100)), (4, 5))
    35
    """
    if image.size is None:
        return None
    longest, most = (1568, 1568) if version < (4, 7) else (2576, 4784)
    width, height = shrunk(image.size, min(longest / max(image.size), PATCH * math.sqrt(most / math.prod(image.size))))
    return min(math.ceil(width / PATCH) * math.ceil(height / PATCH), most) + 3

"""Claude's framing: small for messages, and a hidden prompt of hundreds of tokens for tools or a schema."""

import json
import math
import re

from tokenserve.billing.conversation import Conversation, Count, Image, Tally, ToolCall, as_text, as_value, shrunk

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
    version = version_of(model)
    turns = sum(not message.is_system for message in read.messages)
    tally = Tally(images=read.count_images(lambda image: image_tokens(image, version)))
    tally.framing = single_message_frame(version) + FURTHER_MESSAGE * max(turns - 1, 0)
    tally.framing += THINKING.get(read.thinking, 0) * (version < (4, 7))
    for message in read.messages:
        texts = [*message.texts, *(as_text(result.value) for result in message.results)]
        tally.messages.append(sum(map(count, texts)) + sum(_call(call, count) for call in message.calls))
        tally.framing += (CALL + 2 * FURTHER_MESSAGE) * len(message.calls) + PARALLEL_CALLS * (len(message.calls) > 1)
    if read.tools:
        tally.tools = (
            _tool_prompt(version, read.tool_choice) + count(read.chosen_tool) + FURTHER_TOOL * (len(read.tools) - 1)
        )
        for tool in read.tools:
            declared = {
                "description": tool.get("description") or "",
                "name": tool.get("name"),
                "parameters": tool.get("parameters"),
            }
            tally.tools += count(json.dumps(declared, ensure_ascii=False))
    if read.schema:
        tally.schema = SCHEMA + round(SCHEMA_GROWTH * count(json.dumps(read.schema.get("schema"), ensure_ascii=False)))
    return tally


def _tool_prompt(version: tuple[int, int], choice: str) -> int:
    free, required, named = (
        (318, 320, 282) if version < (4, 5) else (499, 594, 598) if version < (4, 8) else (280, 375, 379)
    )
    return {"required": required, "named": named}.get(choice, free)


def _call(call: ToolCall, count: Count) -> int:
    arguments = value if isinstance(value := as_value(call.arguments), dict) else {}
    return count(call.name) + sum(ARGUMENT + count(key) + count(as_text(item)) for key, item in arguments.items())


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

"""Claude's framing: small for messages, and a hidden prompt of hundreds of tokens for tools or a schema."""

import math
import re
from itertools import pairwise

from tokenserve.base.budget import Budget
from tokenserve.base.fields import Json
from tokenserve.base.frozen import frozen
from tokenserve.base.json.reader import parsed_arguments
from tokenserve.base.json.writer import canonical, indented, text_or_json
from tokenserve.billing.counting.conversation import Breakdown, Conversation, Image, TextCounter, ToolCall, shrunk
from tokenserve.billing.counting.providers.tables import row_for
from tokenserve.errors import InvalidField

PATCH = 28


@frozen
class Framing:
    """A row of anthropic.toml, which explains the fields."""

    frame: int
    turn: int
    call: int
    argument: int
    parallel_calls: int
    schema: int
    thinking: dict[str, int]
    auto: int
    any: int
    named: int
    auto_one_call: int
    named_one_call: int
    image_frame: int
    refused_image_side: int
    image_side: int
    image_patches: int


def framing_for(model: str) -> Framing:
    return Framing(**row_for("anthropic", model))


def version_of(model: str) -> tuple[int, int]:
    """
    >>> [version_of(name) for name in ("claude-3-5-haiku-latest", "claude-sonnet-4-20250514", "claude-opus-4.7")]
    [(3, 5), (4, 0), (4, 7)]
    """
    found = re.search(r"-(\d)(?:[-.](\d\d?))?(?!\d)", model)
    return (int(found[1]), int(found[2] or 0)) if found else (5, 0)


def count_request(read: Conversation, model: str, count: TextCounter) -> Breakdown:
    framing, budget = framing_for(model), read.budget
    breakdown = Breakdown(images=read.count_images(lambda image: image_tokens(image, framing)))
    breakdown.framing = framing.frame + _turns(read, framing) + _system_prompt(read, framing)
    for message in budget.paced(read.messages):
        own = "\n".join(message.texts)
        texts = [
            own.rstrip() if message.is_system else own,
            *(text_or_json(result.value, budget) for result in budget.paced(message.results)),
        ]
        calls = sum(_call(call, framing, count, budget) for call in budget.paced(message.calls))
        breakdown.messages.append(sum(map(count, budget.paced(texts))) + calls)
        breakdown.framing += framing.call * len(message.calls) + framing.parallel_calls * (len(message.calls) > 1)
    if read.tools:
        lines = "\n".join(_declaration(tool, budget) for tool in budget.paced(read.tools))
        breakdown.tools = _tool_prompt(read, framing) + 1 + count(read.chosen_tool) + count(lines)
    if read.schema:
        breakdown.schema = framing.schema + count(indented(read.schema.get("schema"), budget))
    return breakdown


def _turns(read: Conversation, framing: Framing) -> int:
    """The frames of all turns but the first. Neighbouring messages of one role are joined into one turn."""
    messages = [message for message in read.budget.paced(read.messages) if not message.is_system]
    total = 0
    for before, message in pairwise(read.budget.paced(messages)):
        total += 1 if message.role == before.role and not message.results else framing.turn
    # A last message from the assistant is the start of the reply, whose frame every request has.
    is_prefilled = len(messages) > 1 and messages[-1].role == "assistant" and messages[-2].role != "assistant"
    return total - framing.turn * is_prefilled


def _system_prompt(read: Conversation, framing: Framing) -> int:
    """The instructions for thinking, and a token between each two parts of the system prompt."""
    # A model that must call a tool does not think first.
    thinking = 0 if read.tool_choice in ("required", "named") else framing.thinking.get(read.thinking, 0)
    has_system = bool(read.messages) and read.messages[0].is_system
    parts = sum(map(bool, (has_system, read.tools, read.schema, thinking)))
    return thinking + max(parts - 1, 0)


def _tool_prompt(read: Conversation, framing: Framing) -> int:
    auto = framing.auto if read.parallel_calls else framing.auto_one_call or framing.auto
    named = framing.named + framing.named_one_call * (not read.parallel_calls)
    return {"required": framing.any, "named": named}.get(read.tool_choice, auto)


def _declaration(tool: Json, budget: Budget) -> str:
    declared = {"name": tool.get("name"), "parameters": tool.get("parameters")}
    declared |= {key: tool[key] for key in ("description", "input_examples") if tool.get(key)}
    return f"<function>{canonical(declared, budget)}</function>"


def _call(call: ToolCall, framing: Framing, count: TextCounter, budget: Budget) -> int:
    arguments = value if isinstance(value := parsed_arguments(call.arguments, budget), dict) else {}
    items = budget.paced(arguments.items())
    return count(call.name) + sum(
        framing.argument + count(key) + count(text_or_json(item, budget)) for key, item in items
    )


def image_tokens(image: Image, framing: Framing) -> int | None:
    """
    >>> image_tokens(Image("", (200, 100)), framing_for("claude-haiku-4-5"))
    35
    """
    if image.size is None:
        return None
    most = framing.image_patches
    scale = min(framing.image_side / max(image.size), PATCH * math.sqrt(most / math.prod(image.size)))
    if max(image.size) > framing.refused_image_side:
        raise _too_large(image, f"Claude refuses a side over {framing.refused_image_side:,}")
    if scale < 1 and not image.may_shrink:
        raise _too_large(image, "its oversized_image setting keeps Claude from scaling it down")
    width, height = shrunk(image.size, scale)
    return min(math.ceil(width / PATCH) * math.ceil(height / PATCH), most) + framing.image_frame


def _too_large(image: Image, reason: str) -> InvalidField:
    size = " by ".join(f"{side:,}" for side in image.size or ())
    return InvalidField(f"the image is {size} pixels, and {reason}", remedy="make it smaller", param=image.param)

"""OpenAI writes tools and schemas into the system message, and frames every message."""

from collections.abc import Iterator
from itertools import groupby

from tokenserve.base.budget import Budget
from tokenserve.base.fields import name_of
from tokenserve.base.frozen import frozen
from tokenserve.base.json.reader import parsed_arguments
from tokenserve.base.json.writer import text_or_json
from tokenserve.billing.counting.conversation import Breakdown, Conversation, Message, TextCounter, ToolCall
from tokenserve.billing.counting.providers.openai_images import image_tokens
from tokenserve.billing.counting.providers.openai_schemas import ToolWriter, response_format
from tokenserve.billing.counting.providers.tables import row_for

RESPONSES = "openai-responses"


@frozen
class Framing:
    """A row of openai.toml, which explains the fields."""

    header: str
    footer: str
    indents_functions: bool
    primer: int
    message: int
    result: int
    past_reply: int
    tools: int
    tools_apart: bool
    tools_with_system: int
    one_call: int
    names_choice: bool
    named_tool: int
    named_function: int
    none_choice: int
    schema: int
    call: int
    call_id: int
    wraps_parallel_calls: bool
    parallel_calls: int
    parallel_call: int
    compacts: bool


def framing_for(model: str, api: str) -> Framing:
    row = dict(row_for("openai", model))
    chat, responses = row.pop("chat"), row.pop("responses")
    return Framing(**row | (responses if api == RESPONSES else chat))


def count_request(read: Conversation, model: str, count: TextCounter) -> Breakdown:
    framing, budget = framing_for(model, read.api), read.budget
    breakdown = Breakdown(framing=framing.primer, images=read.count_images(lambda image: image_tokens(image, model)))
    # Any number of results may repeat the name of one call, so its tokens are remembered.
    name_tokens: dict[str, int] = {}
    for message in budget.paced(read.messages):
        if len(message.calls) > 1 and framing.wraps_parallel_calls:
            calls = count(_wrapped(message.calls, framing, budget))
            name_tokens.update((call.id, 0) for call in budget.paced(message.calls))
        else:
            # The name follows "functions.", whose dot can merge with its first letters.
            calls = sum(
                count(f".{call.name}") + count(_arguments(call, framing, budget))
                for call in budget.paced(message.calls)
            )
            name_tokens.update((call.id, count(call.name)) for call in budget.paced(message.calls))
        breakdown.messages.append(calls + _content(message, name_tokens, count, budget))
        breakdown.framing += _frame(message, framing)
    breakdown.framing += sum(_calls_frame(calls, framing) for calls in _calls_by_turn(read))
    if read.tools or read.schema:
        _add_declarations(breakdown, read, framing, count)
    return breakdown


def _content(message: Message, name_tokens: dict[str, int], count: TextCounter, budget: Budget) -> int:
    total = count("".join(message.texts))
    if message.name:
        # A name follows the role after a colon, with which it can merge into one token.
        total += count(f":{message.name}")
    for result in message.results:
        budget.tick()
        total += count(result.name) if result.name else name_tokens.get(result.id, 0)
        total += count(text_or_json(result.value, budget))
    return total


def _arguments(call: ToolCall, framing: Framing, budget: Budget) -> str:
    return text_or_json(parsed_arguments(call.arguments, budget) if framing.compacts else call.arguments, budget)


def _wrapped(calls: list[ToolCall], framing: Framing, budget: Budget) -> str:
    """Several calls as the arguments of one call to OpenAI's own tool, multi_tool_use.parallel."""
    uses = ",".join(
        f'{{"recipient_name":"functions.{call.name}","parameters":{_arguments(call, framing, budget)}}}'
        for call in budget.paced(calls)
    )
    return f'{{"tool_uses":[{uses}]}}'


def _frame(message: Message, framing: Framing) -> int:
    has_frame = bool(message.role) and (any(message.texts) or not (message.calls or message.results))
    own = framing.message + framing.past_reply * (message.role == "assistant")
    return has_frame * own + framing.result * len(message.results)


def _calls_by_turn(read: Conversation) -> Iterator[list[ToolCall]]:
    """On Responses each call is an item of its own, so a turn's calls are those of neighbouring messages."""
    for has_calls, messages in groupby(read.budget.paced(read.messages), lambda message: bool(message.calls)):
        if has_calls:
            yield [call for message in messages for call in message.calls]


def _calls_frame(calls: list[ToolCall], framing: Framing) -> int:
    if len(calls) == 1:
        return framing.call + framing.call_id * calls[0].has_item_id
    return framing.parallel_calls + framing.parallel_call * len(calls)


def _add_declarations(breakdown: Breakdown, read: Conversation, framing: Framing, count: TextCounter) -> None:
    has_system = bool(read.messages) and read.messages[0].is_system
    breakdown.framing += framing.message * (not has_system and read.api != RESPONSES)
    # Text can merge across the join, so each part is what it adds to the end of what is before it.
    before = "".join(read.messages[0].texts)[-64:] if has_system and not (read.tools and framing.tools_apart) else ""

    def added(text: str) -> int:
        return count(f"{before}\n\n{text}" if before else text) - count(before)

    if read.tools:
        writer = ToolWriter(read.budget, indented=framing.indents_functions and read.legacy_functions)
        text = framing.header + writer.declarations(read.tools) + framing.footer
        breakdown.tools = added(text) + framing.tools + framing.tools_with_system * has_system
        breakdown.tools += _choice(read, framing, count)
        before = text[-64:]
    if read.schema:
        breakdown.schema = added(response_format(read.schema, read.budget)) + framing.schema * (not read.tools)


def _choice(read: Conversation, framing: Framing, count: TextCounter) -> int:
    name = read.chosen_tool
    if read.api == RESPONSES and read.tool_choice == "required" and len(read.tools) == 1:
        name = name_of(read.tools[0].get("name"), "tools")
    if name and framing.names_choice:
        return count(name) + (framing.named_function if read.legacy_functions else framing.named_tool)
    return framing.none_choice * (read.tool_choice == "none") + framing.one_call * (not read.parallel_calls)

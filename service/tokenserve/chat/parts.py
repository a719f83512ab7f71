"""The pieces of a Chat Completions message that every format reads: its parts, reasoning and tool calls."""

from typing import Any

from tokenserve.chat.chat import Chat, Json
from tokenserve.errors import InvalidField, UnsupportedContent, excerpt

# Each kind of part that counts as text, and the key that holds it.
TEXT_KEYS = {
    "text": "text",
    "input_text": "text",
    "output_text": "text",
    "refusal": "refusal",
    "thinking": "thinking",
    "tool_reference": "name",
}
# Claude Code starts its system prompt with a line that changes in every request, and would defeat a prefix cache.
BILLING_HEADER = "x-anthropic-billing-header"

Part = tuple[str, str, Json]  # Its kind, its text, and the part as it was sent.


def unsupported(kind: object, param: str) -> UnsupportedContent:
    return UnsupportedContent(f"a part of type {excerpt(kind)} cannot be rendered exactly; only text can", param=param)


def parts_of(content: object, param: str) -> list[Part]:
    if content is None or isinstance(content, str):
        return [] if content is None else [("text", content, {})]
    if not isinstance(content, list):
        raise InvalidField("content must be text, a list of parts, or null", param=param)
    parts = []
    for at, given in enumerate(content):
        part = given if isinstance(given, dict) else {"text": given}
        kind = part.get("type", "text" if "text" in part else None)
        if not isinstance(kind, str) or kind not in TEXT_KEYS:
            raise unsupported(kind, f"{param}[{at}]")
        if not isinstance(text := part.get(TEXT_KEYS[kind]), str):
            raise InvalidField(f"a {kind} part needs its {TEXT_KEYS[kind]}", param=f"{param}[{at}]")
        parts.append((kind, text, part))
    return parts


def texts_of(content: object, param: str) -> list[str]:
    return [text for _, text, _ in parts_of(content, param)]


def role_of(message: Json, at: int) -> str:
    if not isinstance(role := message.get("role"), str):
        raise InvalidField("every message needs a role", param=f"messages[{at}].role")
    return role


def reasoning_of(message: Json, at: int) -> str | None:
    reasoning = message.get("reasoning")
    if reasoning is None:
        reasoning = message.get("reasoning_content")
    if not isinstance(reasoning, str | None):
        raise InvalidField("a message's reasoning should be text", param=f"messages[{at}].reasoning")
    return reasoning


def calls_of(message: Json, at: int) -> list[Json]:
    """The message's tool calls, each of which is sure to have a `function` object."""
    calls = message.get("tool_calls") or []
    call: Any
    for index, call in enumerate(calls if isinstance(calls, list) else [None]):
        is_function = isinstance(call, dict) and call.get("type", "function") == "function"
        if not is_function or not isinstance(call.get("function"), dict):
            param = f"messages[{at}].tool_calls[{index}]"
            raise InvalidField("a tool call must be of type function, with a function", param=param)
    return calls


def functions_of(tools: list[Json]) -> list[Json]:
    """The function of each tool, which is sure to have a name."""
    for at, tool in enumerate(tools):
        is_function = isinstance(tool, dict) and tool.get("type", "function") == "function"
        if not is_function or not isinstance(function := tool.get("function"), dict) or "name" not in function:
            raise InvalidField("a tool must be of type function, with a function that has a name", param=f"tools[{at}]")
    return [tool["function"] for tool in tools]


def check_ending(chat: Chat) -> None:
    if chat.add_generation_prompt and chat.continue_final_message:
        raise InvalidField("continue_final_message needs add_generation_prompt off", param="continue_final_message")

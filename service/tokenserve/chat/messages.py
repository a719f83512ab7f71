"""Turns OpenAI's wire format into what a template is given, step for step as vLLM 0.35 does."""

import json

from tokenserve.chat.value import Json
from tokenserve.errors import InvalidField, UnsupportedContent, excerpt

# Each kind of part that counts as text, and the key that holds it.
TEXT_KEYS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal", "thinking": "thinking"}
BILLING_HEADER = "x-anthropic-billing-header"
OWN_KEYS = {"tool": "tool_call_id", "developer": "tools"}


def prepare_messages(messages: list[Json], as_parts: bool, knows_developer: bool, reasoning_alias: bool) -> list[Json]:
    prepared = [_message(given, f"messages[{at}]", as_parts, reasoning_alias) for at, given in enumerate(messages)]
    if knows_developer or all(message["role"] != "developer" for message in prepared):
        return prepared
    for message in prepared:
        if message["role"] == "developer":
            message["role"] = "system"
            message.pop("tools", None)
    if all(message["role"] != "system" for message in prepared[1:]):
        return prepared
    contents = [message["content"] for message in prepared if message["role"] == "system"]
    texts = [text if isinstance(text, str) else "\n".join(part["text"] for part in text) for text in contents]
    merged = {"role": "system", "content": "\n\n".join(filter(None, texts))}
    return [merged, *(message for message in prepared if message["role"] != "system")]


def prepare_tools(tools: list[Json]) -> list[Json]:
    prepared = []
    for at, tool in enumerate(tools):
        function = tool.get("function")
        if tool.get("type", "function") != "function" or not isinstance(function, dict) or "name" not in function:
            raise InvalidField("a tool must be of type function, with a function that has a name", param=f"tools[{at}]")
        rebuilt = {key: function.get(key) for key in ("name", "description", "parameters")}
        rebuilt |= {key: function[key] for key in ("strict", "defer_loading") if function.get(key) is not None}
        deferred = {"defer_loading": tool["defer_loading"]} if tool.get("defer_loading") is not None else {}
        prepared.append({"type": "function", "function": rebuilt, **deferred})
    return prepared


def _message(given: Json, param: str, as_parts: bool, reasoning_alias: bool) -> Json:
    role, content = given.get("role"), given.get("content")
    if not isinstance(role, str):
        raise InvalidField("every message needs a role", param=f"{param}.role")
    if role == "assistant" and not content and isinstance(given.get("refusal"), str):
        content = given["refusal"]
    texts = texts_of(content, f"{param}.content")
    if role == "system":
        texts = [text.partition("\n")[2] if text.startswith(BILLING_HEADER) else text for text in texts]
    joined = not as_parts or role == "tool"
    message: Json = {
        "role": role,
        "content": "\n".join(filter(None, texts)) if joined else [{"type": "text", "text": text} for text in texts],
    }
    if role == "assistant":
        if calls := given.get("tool_calls"):
            message["tool_calls"] = _tool_calls(calls, f"{param}.tool_calls")
        reasoning = given.get("reasoning")
        if reasoning is None and reasoning_alias:
            reasoning = given.get("reasoning_content")
        if reasoning is not None:
            # vLLM sets the last two, and transformers then puts the first in front.
            message = {"thinking": reasoning, **message, "reasoning": reasoning, "reasoning_content": reasoning}
    if role in OWN_KEYS and OWN_KEYS[role] in given:
        message[OWN_KEYS[role]] = given[OWN_KEYS[role]]
    return message | {key: given[key] for key in ("name", "task") if isinstance(given.get(key), str)}


def texts_of(content: object, param: str) -> list[str]:
    if content is None or isinstance(content, str):
        return [] if content is None else [content]
    if not isinstance(content, list):
        raise InvalidField("content must be text, a list of parts, or null", param=param)
    texts = []
    for at, part in enumerate(content):
        kind = part.get("type", "text" if "text" in part else None) if isinstance(part, dict) else "text"
        if not isinstance(kind, str) or kind not in TEXT_KEYS:
            raise UnsupportedContent(
                f"a part of type {excerpt(kind)} cannot be rendered exactly; only text can", param=f"{param}[{at}]"
            )
        text = part.get(TEXT_KEYS[kind]) if isinstance(part, dict) else part
        if not isinstance(text, str):
            raise InvalidField(f"a {kind} part needs its {TEXT_KEYS[kind]}", param=f"{param}[{at}]")
        texts.append(text)
    return texts


def _tool_calls(calls: object, param: str) -> list[Json]:
    prepared = []
    for at, call in enumerate(calls if isinstance(calls, list) else [None]):
        function = (
            call.get("function") if isinstance(call, dict) and call.get("type", "function") == "function" else None
        )
        if not isinstance(call, dict) or not isinstance(function, dict):
            raise InvalidField("a tool call must be of type function, with a function", param=f"{param}[{at}]")
        prepared.append(call | {"function": function | {"arguments": _arguments(function.get("arguments"))}})
    return prepared


def _arguments(given: object) -> Json:
    try:
        parsed = json.loads(given) if isinstance(given, str) else given
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}

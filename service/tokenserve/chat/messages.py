"""Turns OpenAI's wire format into what a template is given, step for step as vLLM 0.35 does."""

from tokenserve.chat.kernels.json_reader import JsonReader, TooManyValues
from tokenserve.chat.limits import MAX_ARGUMENT_VALUES, Limits
from tokenserve.chat.value import Chat, Json
from tokenserve.errors import BodyTooComplex, InvalidField, UnsupportedContent, excerpt

# Each kind of part that counts as text, and the key that holds it.
TEXT_KEYS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal", "thinking": "thinking"}
BILLING_HEADER = "x-anthropic-billing-header"
OWN_KEYS = {"tool": "tool_call_id", "developer": "tools"}


def prepare_messages(chat: Chat, as_parts: bool, knows_developer: bool, limits: Limits) -> list[Json]:
    reader = JsonReader(limits, MAX_ARGUMENT_VALUES)
    prepared, has_developer = [], False
    for at, given in enumerate(chat.messages):
        limits.tick()
        if not as_parts and len(given) == 2:
            role, content = given.get("role"), given.get("content")
            # Most messages are of this kind, which none of the steps would change.
            if type(content) is str and (role == "user" or role == "assistant"):
                prepared.append({"role": role, "content": content})
                continue
        prepared.append(_message(given, at, as_parts, chat.reasoning_alias, reader))
        has_developer |= given["role"] == "developer"
    return _without_developer(prepared) if has_developer and not knows_developer else prepared


def _without_developer(prepared: list[Json]) -> list[Json]:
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
        rebuilt = {
            "name": function["name"],
            "description": function.get("description"),
            "parameters": function.get("parameters"),
        }
        for key in ("strict", "defer_loading"):
            if function.get(key) is not None:
                rebuilt[key] = function[key]
        prepared.append({"type": "function", "function": rebuilt})
        if tool.get("defer_loading") is not None:
            prepared[-1]["defer_loading"] = tool["defer_loading"]
    return prepared


def _message(given: Json, at: int, as_parts: bool, reasoning_alias: bool, reader: JsonReader) -> Json:
    role, content = given.get("role"), given.get("content")
    if not isinstance(role, str):
        raise InvalidField("every message needs a role", param=f"messages[{at}].role")
    if role == "assistant" and not content and isinstance(given.get("refusal"), str):
        content = given["refusal"]
    joined = not as_parts or role == "tool"
    if isinstance(content, str) and not (role == "system" and content.startswith(BILLING_HEADER)):
        content = content if joined else [{"type": "text", "text": content}]
    elif content is None:
        content = "" if joined else []
    else:
        texts = texts_of(content, f"messages[{at}].content")
        if role == "system":
            texts = [text.partition("\n")[2] if text.startswith(BILLING_HEADER) else text for text in texts]
        content = "\n".join(filter(None, texts)) if joined else [{"type": "text", "text": text} for text in texts]
    message: Json = {"role": role, "content": content}
    if role == "assistant":
        if calls := given.get("tool_calls"):
            message["tool_calls"] = _tool_calls(calls, at, reader)
        reasoning = given.get("reasoning")
        if reasoning is None and reasoning_alias:
            reasoning = given.get("reasoning_content")
        if reasoning is not None:
            # vLLM sets the last two, and transformers then puts the first in front.
            message = {"thinking": reasoning, **message, "reasoning": reasoning, "reasoning_content": reasoning}
    # vLLM passes on a null here, and transformers then drops it.
    elif role in OWN_KEYS and (own := given.get(OWN_KEYS[role])) is not None:
        message[OWN_KEYS[role]] = own
    if "name" in given and isinstance(given["name"], str):
        message["name"] = given["name"]
    if "task" in given and isinstance(given["task"], str):
        message["task"] = given["task"]
    return message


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


def _tool_calls(calls: object, message_at: int, reader: JsonReader) -> list[Json]:
    prepared: list[Json] = []
    for call in calls if isinstance(calls, list) else [None]:
        if (
            not isinstance(call, dict)
            or call.get("type", "function") != "function"
            or not isinstance(function := call.get("function"), dict)
        ):
            param = f"messages[{message_at}].tool_calls[{len(prepared)}]"
            raise InvalidField("a tool call must be of type function, with a function", param=param)
        prepared.append({**call, "function": {**function, "arguments": _arguments(function.get("arguments"), reader)}})
    return prepared


def _arguments(given: object, reader: JsonReader) -> Json:
    try:
        parsed = reader.read(given) if isinstance(given, str) else given
    except (ValueError, RecursionError):
        return {}
    except TooManyValues:
        cause = f"the arguments of the tool calls hold over {MAX_ARGUMENT_VALUES:,} keys and values"
        raise BodyTooComplex(cause, remedy="send the chat in parts", limit=MAX_ARGUMENT_VALUES) from None
    return parsed if isinstance(parsed, dict) else {}

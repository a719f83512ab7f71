"""Turns OpenAI's wire format into what a template is given, step for step as vLLM 0.35 does."""

from types import UnionType

from tokenserve.base.budget import Budget
from tokenserve.base.json.reader import parsed_json
from tokenserve.chat.chat import Chat, Json
from tokenserve.chat.parts import BILLING_HEADER, Part, calls_of, functions_of, parts_of, reasoning_of, role_of
from tokenserve.errors import InvalidField

# vLLM passes on a part's other keys, such as cache_control, but not these, which it has a meaning for.
KNOWN_PART_KEYS = frozenset({
    "type", "text", "uuid", "name", "refusal", "thinking", "closed", "data", "file", "prompt_cache_breakpoint",
    "image_url", "image_embeds", "image_pil", "audio_url", "audio_embeds", "input_audio", "video_url", "video_embeds",
})  # fmt: skip
FUNCTION_FIELDS: dict[str, type | UnionType] = {
    "name": str,
    "description": str,
    "parameters": dict,
    "strict": bool | None,
}
EMPTY_MESSAGES: dict[str, Json] = {role: {"role": role, "content": ""} for role in ("system", "user", "assistant")}
EMPTY_SYSTEM = EMPTY_MESSAGES["system"]


def prepare_messages(chat: Chat, as_parts: bool, knows_developer: bool, budget: Budget) -> list[Json]:
    prepared, has_developer, is_as_written = [], False, chat.is_as_written
    for at, given in enumerate(chat.messages):
        budget.tick()
        if not as_parts and type(given) is dict and (plain := _plain_message(given)) is not None:
            prepared.append(given.copy() if is_as_written else plain)  # Its keys may be in either order.
            continue
        prepared.append(_message(chat, at, as_parts, budget))
        has_developer |= given["role"] == "developer"
    return _without_developer(prepared) if has_developer and not knows_developer else prepared


def _plain_message(given: Json) -> Json | None:
    """Most messages have only a usual role and a text, which none of the steps would change."""
    role, content = given.get("role"), given.get("content")
    if len(given) != 2 or type(role) is not str or type(content) is not str:
        return None
    if (empty := EMPTY_MESSAGES.get(role)) is None or (empty is EMPTY_SYSTEM and content.startswith(BILLING_HEADER)):
        return None
    message = empty.copy()
    message["content"] = content
    return message


def _without_developer(prepared: list[Json]) -> list[Json]:
    for message in prepared:
        if message["role"] == "developer":
            message["role"] = "system"
            message.pop("tools", None)
    if all(message["role"] != "system" for message in prepared[1:]):
        return prepared
    contents = [message["content"] for message in prepared if message["role"] == "system"]
    texts = [
        content if isinstance(content, str) else "\n".join(part["text"] for part in content if "text" in part)
        for content in contents
    ]
    merged = {"role": "system", "content": "\n\n".join(filter(None, texts))}
    return [merged, *(message for message in prepared if message["role"] != "system")]


def prepare_tools(tools: list[Json]) -> list[Json]:
    prepared = []
    for tool, function in zip(tools, functions_of(tools), strict=True):
        rebuilt = {
            "name": function["name"],
            "description": function.get("description"),
            "parameters": function.get("parameters"),
        }
        for key in ("strict", "defer_loading"):
            if function.get(key) is not None:
                rebuilt[key] = function[key]
        prepared.append({"type": "function", "function": rebuilt})
        if (deferred := tool.get("defer_loading")) is not None:
            prepared[-1]["defer_loading"] = deferred
            rebuilt.setdefault("defer_loading", deferred)
    return prepared


def _message(chat: Chat, at: int, as_parts: bool, budget: Budget) -> Json:
    given = chat.messages[at]
    role, content = role_of(given, at), given.get("content")
    if role == "assistant" and not content and isinstance(given.get("refusal"), str):
        content = given["refusal"]
    if type(content) is not str or role == "system" or (as_parts and role != "tool"):
        parts = parts_of(content, param := f"messages[{at}].content", chat.image_marker)
        if chat.image_marker is not None and not as_parts:
            parts = _markers_first(parts, chat.image_marker, param)
        content = _content(parts, role, as_parts)
    if chat.is_as_written:
        written = {"tool_calls": [_with_parsed_arguments(call, budget) for call in calls_of(given, at)]}
        return given | {"content": content} | (written if written["tool_calls"] else {})
    message: Json = {"role": role, "content": content}
    if role == "assistant":
        if calls := calls_of(given, at):
            message["tool_calls"] = [prepare_call(call, chat, budget) for call in calls]
        if (reasoning := reasoning_of(given, at)) is not None:
            # vLLM sets the last two, and transformers then puts the first in front.
            message = {"thinking": reasoning, **message, "reasoning": reasoning, "reasoning_content": reasoning}
    # vLLM passes on a null in these two, and transformers then drops it.
    elif role == "tool" and (call_id := given.get("tool_call_id")) is not None:
        message["tool_call_id"] = call_id
    elif role == "developer" and (tools := given.get("tools")) is not None:
        message["tools"] = tools if chat.keeps_key_order else prepare_own_tools(tools)
    if "name" in given and isinstance(given["name"], str):
        message["name"] = given["name"]
    if "task" in given and isinstance(given["task"], str):
        message["task"] = given["task"]
    return message


def _content(parts: list[Part], role: str, as_parts: bool) -> str | list[Json]:
    if role == "system":
        parts = _without_billing_headers(parts)
    if not as_parts:
        return "\n".join([text for _, text, _ in parts if text])
    if role == "tool" and all(kind != "tool_reference" and kind != "image" for kind, _, _ in parts):
        return "\n".join([text for _, text, _ in parts])
    return [_part(*part) for part in parts]


def _markers_first(parts: list[Part], marker: str, param: str) -> list[Part]:
    """A marker that the user has typed places one of the message's images. The other images go before the text."""
    images, texts = [part for part in parts if part[0] == "image"], [part for part in parts if part[0] != "image"]
    typed = sum(text.count(marker) for _, text, _ in texts) if images and marker else 0
    if typed > len(images):
        raise InvalidField(f"this message has {marker} in its text more often than it has images", param=param)
    return images[typed:] + texts


def _without_billing_headers(parts: list[Part]) -> list[Part]:
    kept = []
    for kind, text, given in parts:
        if kind != "text" or not text.startswith(BILLING_HEADER):
            kept.append((kind, text, given))
        elif rest := text.partition("\n")[2]:
            kept.append((kind, rest, given))
    return kept


def _part(kind: str, text: str, given: Json) -> Json:
    if kind == "tool_reference":
        return {"type": kind, "name": text}
    part = {"type": kind} if kind == "image" else {"type": "text", "text": text}
    if len(given) > 1:
        part.update((key, value) for key, value in given.items() if key not in KNOWN_PART_KEYS)
    return part


def prepare_call(call: Json, chat: Chat, budget: Budget) -> Json:
    """Some templates print a call whole, so its keys are put in the order that vLLM's validation leaves them in."""
    function = call["function"]
    arguments = function.get("arguments")
    if isinstance(arguments, str):
        arguments = parsed_json(arguments, budget, None)
    if not chat.keeps_key_order:
        function = _led_by(function, ("arguments", "name"))
    call = _led_by(call, ("id", "function", "type"))
    return {**call, "function": {**function, "arguments": arguments if isinstance(arguments, dict) else {}}}


def _with_parsed_arguments(call: Json, budget: Budget) -> Json:
    if not isinstance(arguments := call["function"].get("arguments"), str):
        return call
    return call | {"function": call["function"] | {"arguments": parsed_json(arguments, budget, {})}}


def prepare_own_tools(tools: object) -> object:
    """A message's own tools. vLLM's validation puts their keys in OpenAI's order, unless one of them fails it."""
    if not isinstance(tools, list):
        return tools
    given = functions_of(tools)
    has_bad_field = any(
        key in each and not isinstance(each[key], kind) for each in given for key, kind in FUNCTION_FIELDS.items()
    )
    if has_bad_field or any("type" not in tool for tool in tools):
        return tools
    functions = [_led_by(each, tuple(FUNCTION_FIELDS)) for each in given]
    return [
        _led_by(tool, ("function", "type")) | {"function": each} for tool, each in zip(tools, functions, strict=True)
    ]


def _led_by(fields: Json, keys: tuple[str, ...]) -> Json:
    return {key: fields[key] for key in keys if key in fields} | fields

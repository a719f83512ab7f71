"""OpenAI's Responses."""

from collections.abc import Iterator

from tokenserve.base.budget import Budget
from tokenserve.base.fields import Located, located, optional, required
from tokenserve.base.json.writer import to_json
from tokenserve.chat.chat import Chat, DroppedParts, Json
from tokenserve.chat.formats.base import ChatFormat
from tokenserve.chat.kernels.output import collect
from tokenserve.chat.parts import MovedPart, parts_of
from tokenserve.chat.wire.completions import function_call, template_arguments
from tokenserve.chat.wire.responses_tools import TOOL_SEARCH, found_tools, qualified, read_tools
from tokenserve.errors import InvalidField, UnsupportedContent, excerpt

STORED_STATE = ("previous_response_id", "conversation", "prompt", "previous_input_messages")
ROLES = ("user", "assistant", "system", "developer")

Items = list[Located]


def read_responses(fields: Json, chat_format: ChatFormat, budget: Budget) -> Chat:
    """For a format that `takes_items`, each item is a message. For others, an assistant's items are gathered."""
    for name in STORED_STATE:
        if fields.get(name):
            raise InvalidField(f"{name} cannot be rendered", remedy="send the whole history as input", param=name)
    if isinstance(text := fields.get("input"), str):
        items = [({"role": "user", "content": text}, "input")]
    else:
        required(fields, "input", list)
        items = list(located(fields, "input"))
    additions = [each for each in items if each[0].get("type") == "additional_tools"]
    items = [each for each in items if each[0].get("type") != "additional_tools"]
    instructions, dropped = optional(fields, "instructions", str), DroppedParts()
    is_itemized = chat_format.takes_items
    # In Harmony even empty instructions are there, and keep a first system item from taking their place.
    is_instructed = instructions is not None if is_itemized else bool(instructions)
    messages = [{"role": "system", "content": instructions}] if is_instructed else []
    messages += _one_by_one(items, budget) if is_itemized else _gathered(items, chat_format, budget, dropped)
    continues = bool(items) and _is_unfinished(items[-1][0])
    return Chat(
        messages,
        read_tools(fields, additions, is_itemized, budget, dropped),
        add_generation_prompt=not continues,
        continue_final_message=continues,
        reasoning_effort=optional(optional(fields, "reasoning", dict) or {}, "effort", str, "reasoning"),
        template_arguments=template_arguments(fields),
        add_special_tokens=True,  # So a template that writes a BOS gives two.
        forbids_calls=fields.get("tool_choice") == "none",
        is_itemized=is_itemized,
        keeps_key_order=True,
        dropped_parts=dropped,
    )


def _is_unfinished(item: Json) -> bool:
    is_speech = item.get("type", "message") in ("message", "reasoning")
    return is_speech and item.get("status") in ("in_progress", "incomplete")


def _gathered(items: Items, chat_format: ChatFormat, budget: Budget, dropped: DroppedParts) -> list[Json]:
    """An assistant's reasoning, text and calls share a message until one of the first two comes a second time."""
    messages: list[Json] = []

    def message_for(key: str) -> Json:
        last = messages[-1] if messages else {}
        if last.get("role") != "assistant" or (key in last and key != "tool_calls"):
            messages.append({"role": "assistant"})
        return messages[-1]

    for item, where in items:
        budget.tick()
        match kind := item.get("type", "message"):
            case "message" if item.get("role") == "assistant":
                texts = _assistant_texts(item.get("content"), f"{where}.content")
                message_for("content")["content"] = _first(texts, where, dropped)
            case "message":
                messages.append(_message(item, where))
            case "reasoning":
                if item.get("encrypted_content"):
                    raise UnsupportedContent("only its provider can read encrypted reasoning", param=where)
                texts = _texts(item, "content", where) or _texts(item, "summary", where)
                message_for("reasoning_content")["reasoning_content"] = _first(texts, where, dropped)
            case "function_call" | "custom_tool_call" | "tool_search_call":
                message_for("tool_calls").setdefault("tool_calls", []).append(_call(item, where))
            case "custom_tool_call_output" if chat_format.loses_custom_tool_output and isinstance(
                item.get("output"), list
            ):
                messages.append(_result(item, item["output"], where) | {"content": ""})
                dropped.note(f"{where}.output", "vLLM loses a custom tool's output if it is a list")
            case "function_call_output" | "custom_tool_call_output":
                messages.append(_result(item, item.get("output"), where))
            case "tool_search_output":
                messages.append(_result(item, collect(_json_lines(found_tools(item, where)), budget), where))
            case _:
                raise _unsupported_item(kind, where)
    return messages


def _first(texts: list[str], within: str, dropped: DroppedParts) -> str:
    if len(texts) > 1:
        dropped.note(within, "vLLM shows the model only the first of its parts")
    return texts[0] if texts else ""


def _one_by_one(items: Items, budget: Budget) -> Iterator[Json]:
    names: dict[str, str] = {}
    for item, where in items:
        budget.tick()
        match kind := item.get("type", "message"):
            case "message":
                if item.get("role") not in ROLES:
                    raise InvalidField(f"a message's role must be one of {', '.join(ROLES)}", param=f"{where}.role")
                yield _message(item, where)
            case "reasoning":
                texts = _texts(item, "content", where)
                yield {"role": "assistant", "reasoning_content": "\n".join(texts) if texts else None}
            case "function_call":
                call = _call(item | {"namespace": None}, where)
                names[call["id"]] = call["function"]["name"]
                yield {"role": "assistant", "tool_calls": [call]}
            case "function_call_output":
                result = _result(item, item.get("output"), where)
                if (name := names.get(result["tool_call_id"])) is None:
                    raise InvalidField("this output follows no call with its call_id", param=f"{where}.call_id")
                yield result | {"name": name}
            case _:
                raise _unsupported_item(kind, where)


def _message(item: Json, within: str) -> Json:
    content = _content(item.get("content"), f"{within}.content")
    kept: Json = {key: item[key] for key in ("name", "task", "tools", "response_format") if key in item}
    return {"role": required(item, "role", str, within), "content": content, **kept}


def _content(content: object, param: str) -> object:
    """Checks the parts under their paths in the request, which the format that renders them no longer knows."""
    parts = parts_of(content, param, image_marker="")
    if isinstance(content, list):
        return [
            MovedPart(part, f"{param}[{at}]") if parts[at][0] == "image" else part for at, part in enumerate(content)
        ]
    return content


def _assistant_texts(content: object, param: str) -> list[str]:
    texts = []
    for kind, text, _ in parts_of(content, param, image_marker=""):
        if kind == "image":
            raise UnsupportedContent("an assistant's message in a Responses request can have no image", param=param)
        texts.append(text)
    return texts


def _texts(item: Json, name: str, within: str) -> list[str]:
    return [required(part, "text", str, where) for part, where in located(item, name, within)]


def _call(item: Json, within: str) -> Json:
    id = required(item, "call_id", str, within)
    if item["type"] == "tool_search_call":
        return function_call(id, TOOL_SEARCH, item.get("arguments"))
    name = required(item, "name", str, within)
    if item["type"] == "custom_tool_call":
        return function_call(id, name, {"input": required(item, "input", str, within)})
    namespace = optional(item, "namespace", str, within)
    return function_call(id, qualified(namespace, name), required(item, "arguments", str, within))


def _result(item: Json, output: object, within: str) -> Json:
    output = _content(output, f"{within}.output")
    return {"role": "tool", "tool_call_id": required(item, "call_id", str, within), "content": output}


def _json_lines(values: Iterator[Json]) -> Iterator[str]:
    for at, value in enumerate(values):
        yield "\n" * bool(at) + to_json(value)


def _unsupported_item(kind: object, param: str) -> UnsupportedContent:
    return UnsupportedContent(f"an item of type {excerpt(kind)} cannot be rendered exactly for this model", param=param)

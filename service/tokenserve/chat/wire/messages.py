"""Anthropic's Messages."""

from collections.abc import Iterator

from tokenserve.base.budget import Budget
from tokenserve.base.fields import Located, located, optional, required
from tokenserve.chat.chat import Chat, DroppedParts, Json
from tokenserve.chat.formats.base import ChatFormat
from tokenserve.chat.kernels.output import collect
from tokenserve.chat.parts import BILLING_HEADER, MovedPart, unsupported
from tokenserve.chat.wire.completions import function_call, json_schema_response, template_arguments, unset_among
from tokenserve.errors import InvalidField, UnsupportedContent, excerpt

TOOL_CHANGES = ("tool_addition", "tool_removal")
UNRENDERED_BLOCKS = ("redacted_thinking", "tool_reference", *TOOL_CHANGES)


def read_messages(fields: Json, chat_format: ChatFormat, budget: Budget) -> Chat:
    """Unless the format takes them later, the system messages among the turns are joined to the first."""
    required(fields, "messages", list)
    system, dropped = fields.get("system"), DroppedParts()
    leading, messages = [system if isinstance(system, str) else _system_text(fields, "system", "")], []
    for given, where in located(fields, "messages"):
        budget.tick()
        if (role := given.get("role")) in ("user", "assistant"):
            messages += _turn(role, given, where, budget, dropped)
        elif role != "system":
            raise InvalidField("a message's role must be user, assistant or system", param=f"{where}.role")
        elif not chat_format.takes_late_system:
            leading.append(_system_text(given, "content", where))
        elif text := _system_text(given, "content", where):
            messages.append({"role": "system", "content": text})
    if system := "".join(leading):
        messages.insert(0, {"role": "system", "content": system})
    output = optional(fields, "output_config", dict) or {}
    effort = optional(output, "effort", str, "output_config")
    schema = (optional(output, "format", dict, "output_config") or {}).get("schema")
    is_thinking_off = (optional(fields, "thinking", dict) or {}).get("type") in ("disabled", "between_tools")
    arguments = template_arguments(fields)
    return Chat(
        messages,
        _tools(fields),
        reasoning_effort=chat_format.effort_without_thinking if is_thinking_off else effort,
        template_arguments=arguments,
        unset_arguments=unset_among(arguments),
        response_format=None if schema is None else json_schema_response(schema),
        forbids_calls=isinstance(choice := fields.get("tool_choice"), dict) and choice.get("type") == "none",
        dropped_parts=dropped,
    )


def _blocks(holder: Json, name: str, within: str) -> Iterator[Located]:
    if isinstance(text := holder.get(name), str):
        return iter([({"type": "text", "text": text}, within)])
    return located(holder, name, within)


def _system_text(holder: Json, name: str, within: str) -> str:
    texts = []
    for block, where in _blocks(holder, name, within):
        if (kind := block.get("type")) == "text":
            texts.append(optional(block, "text", str, where) or "")
        elif kind not in UNRENDERED_BLOCKS:
            raise unsupported(kind, where, "move it to a user's message" if kind == "image" else None)
    return "".join(text for text in texts if not text.startswith(BILLING_HEADER))


def _turn(role: str, given: Json, within: str, budget: Budget, dropped: DroppedParts) -> list[Json]:
    """A user's tool results become messages of their own, which come before whatever else the user said."""
    if isinstance(given.get("content"), str):
        return [{"role": role, "content": given["content"]}]
    required(given, "content", list, within)
    said: list[str | Json] = []  # Texts and images.
    thoughts, calls, results = [], [], []
    for block, where in located(given, "content", within):
        budget.tick()
        match kind := block.get("type"):
            case "text":
                said += filter(None, [optional(block, "text", str, where)])
            case "image":
                said.append(_image(block, where))
            case "thinking":
                thoughts.append(optional(block, "thinking", str, where))
            case "tool_use":
                id, name = (optional(block, key, str, where) or "" for key in ("id", "name"))
                calls.append(function_call(id, name, optional(block, "input", dict, where) or {}))
            case "tool_result" if role == "user":
                results += _tool_result(block, where, dropped)
            case "tool_result":
                said.append(collect(["Tool result: ", block.get("content") or ""], budget))
            case _ if kind not in UNRENDERED_BLOCKS:
                raise unsupported(kind, where)
    message: Json = {"role": role}
    if len(said) == 1 and isinstance(said[0], str):
        message["content"] = said[0]
    elif said:
        message["content"] = [{"type": "text", "text": part} if isinstance(part, str) else part for part in said]
    if role == "user":
        return [*results, message] if said else results
    if any(thought is not None for thought in thoughts):
        message["reasoning_content"] = "".join(filter(None, thoughts))
    if calls:
        message["tool_calls"] = calls
    return [message]


def _image(block: Json, within: str) -> Json:
    source, where = required(block, "source", dict, within), f"{within}.source"
    if (kind := source.get("type", "base64")) == "url":
        url = required(source, "url", str, where)
    elif kind == "base64":
        media_type = optional(source, "media_type", str, where) or "image/jpeg"
        url = f"data:{media_type};base64,{required(source, 'data', str, where)}"
    else:
        raise UnsupportedContent(f"an image's source must be base64 or url, not {excerpt(kind)}", param=where)
    return MovedPart({"type": "image_url", "image_url": {"url": url}}, within)


def _tool_result(block: Json, within: str, dropped: DroppedParts) -> list[Json]:
    """Its images follow it, in a message of the user's."""
    texts, references, images = [], [], []
    for part, where in _blocks(block, "content", within):
        if (kind := part.get("type")) == "text":
            texts.append(optional(part, "text", str, where) or "")
        elif kind == "image":
            images.append(_image(part, where))
        elif kind != "tool_reference":
            dropped.note(where, f"vLLM leaves a block of type {excerpt(kind)} out of a tool's result")
        elif name := part.get("tool_name") or part.get("name"):
            references.append({"type": kind, "name": name})
    text = "\n".join(texts)
    content = [*references, *([{"type": "text", "text": text}] if text else [])] if references else text
    result = {"role": "tool", "tool_call_id": optional(block, "tool_use_id", str, within) or "", "content": content}
    return [result, {"role": "user", "content": images}] if images else [result]


def _tools(fields: Json) -> list[Json] | None:
    """The request's tools, after the additions and removals that its system messages make."""
    functions = [_function(tool, where) for tool, where in located(fields, "tools")]
    if changes := list(_tool_changes(fields)):
        functions = _changed(functions, changes)
    elif fields.get("tools") is None:
        return None
    return [{"type": "function", "function": function} for function in functions]


def _function(tool: Json, within: str) -> Json:
    if "input_schema" not in tool:
        remedy = "give it one; a built-in tool has none, and only Anthropic's servers can describe that"
        raise InvalidField(f"{within} has no input_schema", remedy=remedy, param=within)
    schema = required(tool, "input_schema", dict, within)
    return {
        "name": required(tool, "name", str, within),
        "description": optional(tool, "description", str, within),
        "parameters": schema if "type" in schema else schema | {"type": "object"},
        "strict": optional(tool, "strict", bool, within),
        "defer_loading": optional(tool, "defer_loading", bool, within),
    }


def _tool_changes(fields: Json) -> Iterator[Located]:
    for message, within in located(fields, "messages"):
        if message["role"] == "system":
            yield from (each for each in _blocks(message, "content", within) if each[0]["type"] in TOOL_CHANGES)


def _changed(functions: list[Json], changes: list[Located]) -> list[Json]:
    by_name, removed = {function["name"]: function for function in functions}, set()
    for change, within in changes:
        tool, where = required(change, "tool", dict, within), f"{within}.tool"
        if tool.get("type") == "tool_definition":
            function = _function(required(tool, "definition", dict, where), f"{where}.definition")
        elif (name := required(tool, "name", str, where)) in by_name:
            function = by_name[name] | {"defer_loading": None}
        else:
            raise InvalidField(f"there is no tool named {excerpt(name)}", param=f"{where}.name")
        if change["type"] == "tool_removal":
            removed.add(function["name"])
        else:
            removed.discard(function["name"])
            by_name[function["name"]] = function
    return [function for name, function in by_name.items() if name not in removed]

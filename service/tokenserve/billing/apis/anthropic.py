"""Anthropic's Messages."""

from tokenserve.billing.apis.fields import asked_output, object_of, objects, parts_of, text_of
from tokenserve.billing.apis.images import size_of
from tokenserve.billing.conversation import Conversation, Image, Json, Message, ToolCall, ToolResult
from tokenserve.errors import InvalidField

CHOICES = {"any": "required", "tool": "named", "none": "none"}


def read_messages(request: Json) -> Conversation:
    read = Conversation("anthropic", output_tokens=asked_output(request, "max_tokens"))
    if request.get("messages") is None:
        raise InvalidField("messages is required", param="messages")
    if request.get("system"):
        read.messages.append(_message(read, "system", request["system"], "system"))
    for at, given in enumerate(objects(request["messages"], "messages")):
        role = text_of(given.get("role"), f"messages[{at}].role") or "user"
        read.messages.append(_message(read, role, given.get("content"), f"messages[{at}].content"))
    for at, tool in enumerate(objects(request.get("tools"), "tools")):
        if "input_schema" in tool and not tool.get("defer_loading"):
            read.tools.append(tool | {"parameters": tool["input_schema"]})
        else:
            read.skip(f"tools[{at}]", f"a tool of type {tool.get('type') or 'deferred'}")
    choice = object_of(request.get("tool_choice"), "tool_choice")
    read.tool_choice, read.chosen_tool = CHOICES.get(str(choice.get("type")), "auto"), str(choice.get("name") or "")
    wanted = object_of(request.get("output_config"), "output_config").get("format") or request.get("output_format")
    read.schema = object_of(wanted, "output_config.format") or None
    read.thinking = str(object_of(request.get("thinking"), "thinking").get("type") or "")
    read.skip_stored(request, "mcp_servers", "container")
    return read


def _message(read: Conversation, role: str, content: object, param: str) -> Message:
    message = Message(role)
    for at, block in enumerate(parts_of(content, param)):
        kind, where = block.get("type"), f"{param}[{at}]"
        source = block["source"] if isinstance(block.get("source"), dict) else {}
        if kind == "text":
            message.texts.append(text_of(block.get("text"), where))
        elif kind == "image":
            inline = source.get("type") == "base64"
            message.images.append(Image(where, size_of(text_of(source.get("data"), where), where) if inline else None))
        elif kind == "document" and source.get("type") == "text":
            message.texts.append(text_of(source.get("data"), where))
        elif kind == "tool_use":
            message.calls.append(ToolCall(str(block.get("name") or ""), block.get("input") or {}, str(block.get("id"))))
        elif kind == "tool_result":
            inner = _message(read, "tool", block.get("content"), f"{where}.content")
            message.results.append(ToolResult("".join(inner.texts), str(block.get("tool_use_id"))))
            message.images += inner.images
        else:
            read.skip(where, f"a block of type {kind}")
    return message

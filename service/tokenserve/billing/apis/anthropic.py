"""Anthropic's Messages."""

from tokenserve.billing.apis.fields import asked_output, label_of, name_of, object_of, objects, parts_of, text_of
from tokenserve.billing.apis.images import size_of
from tokenserve.billing.conversation import Conversation, Image, Json, Message, ToolCall, ToolResult
from tokenserve.billing.meter import Meter
from tokenserve.errors import InvalidField

CHOICES = {"any": "required", "tool": "named", "none": "none"}


def read_messages(request: Json, meter: Meter) -> Conversation:
    read = Conversation("anthropic", output_tokens=asked_output(request, "max_tokens"), meter=meter)
    if request.get("messages") is None:
        raise InvalidField("messages is required", param="messages")
    if request.get("system"):
        read.messages.append(_message(read, "system", request["system"], "system"))
    for at, given in enumerate(meter.paced(objects(request["messages"], "messages"))):
        role = text_of(given.get("role"), f"messages[{at}].role") or "user"
        read.messages.append(_message(read, role, given.get("content"), f"messages[{at}].content"))
    for at, tool in enumerate(meter.paced(objects(request.get("tools"), "tools"))):
        if "input_schema" in tool and not tool.get("defer_loading"):
            read.tools.append(tool | {"parameters": tool["input_schema"]})
        else:
            read.skip(f"tools[{at}]", f"a tool of type {label_of(tool.get('type') or 'deferred')}")
    choice = object_of(request.get("tool_choice"), "tool_choice")
    read.tool_choice = CHOICES.get(label_of(choice.get("type")), "auto")
    read.chosen_tool = name_of(choice.get("name") or "", "tool_choice")
    wanted = object_of(request.get("output_config"), "output_config").get("format") or request.get("output_format")
    read.schema = object_of(wanted, "output_config.format") or None
    read.thinking = label_of(object_of(request.get("thinking"), "thinking").get("type") or "")
    read.skip_stored(request, "mcp_servers", "container")
    return read


def _message(read: Conversation, role: str, content: object, param: str, in_result: bool = False) -> Message:
    message = Message(role)
    for at, block in enumerate(read.meter.paced(parts_of(content, param))):
        kind, where = label_of(block.get("type")), f"{param}[{at}]"
        source = block["source"] if isinstance(block.get("source"), dict) else {}
        if kind == "text":
            message.texts.append(text_of(block.get("text"), where))
        elif kind == "image":
            inline = source.get("type") == "base64"
            size = size_of(text_of(source.get("data"), where), where, read.meter) if inline else None
            message.images.append(Image(where, size))
        elif kind == "document" and source.get("type") == "text":
            message.texts.append(text_of(source.get("data"), where))
        elif kind == "tool_use":
            name = name_of(block.get("name") or "", where)
            message.calls.append(ToolCall(name, block.get("input") or {}, label_of(block.get("id"))))
        elif kind == "tool_result" and not in_result:
            inner = _message(read, "tool", block.get("content"), f"{where}.content", in_result=True)
            message.results.append(ToolResult("".join(inner.texts), label_of(block.get("tool_use_id"))))
            message.images += inner.images
        else:
            read.skip(where, f"a block of type {kind}")
    return message

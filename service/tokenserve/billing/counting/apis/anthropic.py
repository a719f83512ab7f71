"""Anthropic's Messages."""

from tokenserve.base.budget import Budget
from tokenserve.base.fields import (
    Json,
    asked_output,
    blocks_of,
    label_of,
    name_of,
    object_in,
    object_of,
    objects,
    required,
    text_of,
)
from tokenserve.billing.counting.apis.images import size_of
from tokenserve.billing.counting.apis.known_fields import ANTHROPIC as KNOWN
from tokenserve.billing.counting.conversation import Conversation, Image, Message, ToolCall, ToolResult
from tokenserve.errors import InvalidField

CHOICES = {"any": "required", "tool": "named", "none": "none"}
AS_TEXT = ("text", "content")  # The kinds of source of a document that can be counted.
MEASURED_THINKING = ("", "disabled", "enabled", "adaptive")


def read_messages(request: Json, budget: Budget) -> Conversation:
    read = Conversation("anthropic", output_tokens=asked_output(request, "max_tokens"), budget=budget)
    if request.get("system"):
        read.messages.append(_message(read, "system", request["system"], "system"))
    for at, given in enumerate(budget.paced(objects(required(request, "messages", list), "messages"))):
        param = f"messages[{at}]"
        role = text_of(given.get("role"), f"{param}.role") or "user"
        if given.get("content") is None and role in ("user", "assistant"):
            raise InvalidField(f"a message of the {role} needs content", param=f"{param}.content")
        read.messages.append(_message(read, role, given.get("content"), f"{param}.content"))
        if given.get("clear_at") not in (None, "never"):
            read.skip(f"{param}.clear_at", "the provider may drop this message, which is counted in full")
        read.skip_unknown(given, KNOWN["message"], param)
    _read_tools(read, request)
    _read_options(read, request)
    read.skip_unknown(request, KNOWN["request"], "request")
    return read


def _read_tools(read: Conversation, request: Json) -> None:
    for at, tool in enumerate(read.budget.paced(objects(request.get("tools"), "tools"))):
        if "input_schema" not in tool or tool.get("defer_loading"):
            read.skip(f"tools[{at}]", f"a tool of type {label_of(tool.get('type') or 'deferred')}")
            continue
        read.tools.append(tool | {"parameters": tool["input_schema"]})
        read.unmeasured |= bool(tool.get("input_examples"))
        if tool.get("allowed_callers") not in (None, [], ["direct"]):
            read.skip(f"tools[{at}].allowed_callers", "the instructions for calling a tool from code")
        read.skip_unknown(tool, KNOWN["tool"], f"tools[{at}]")
    choice = object_of(request.get("tool_choice"), "tool_choice")
    read.tool_choice = CHOICES.get(label_of(choice.get("type")), "auto")
    read.chosen_tool = name_of(choice.get("name") or "", "tool_choice")
    read.parallel_calls = not choice.get("disable_parallel_tool_use")


def _read_options(read: Conversation, request: Json) -> None:
    config = object_of(request.get("output_config"), "output_config")
    read.schema = object_of(config.get("format") or request.get("output_format"), "output_config.format") or None
    read.skip_if_set(config, "task_budget", "the text that tells the model of its budget", "output_config")
    read.skip_unknown(config, KNOWN["output_config"], "output_config")
    read.thinking = label_of(object_of(request.get("thinking"), "thinking").get("type") or "")
    if read.thinking not in MEASURED_THINKING:
        read.skip("thinking", f"the instructions for thinking of type {read.thinking}")
    read.skip_stored(request, "mcp_servers", "container")
    if object_of(request.get("thread"), "thread").get("type") not in (None, "create"):
        read.skip("thread", "its earlier messages are with the provider")
    if object_of(request.get("resumption"), "resumption").get("token"):
        read.skip("resumption.token", "the turn that it continues is with the provider")
    read.skip_if_set(request, "compaction", "the instructions for summarizing")
    if request.get("context_management"):
        read.skip("context_management", "the provider may clear or summarize messages, which are counted in full")


def _message(read: Conversation, role: str, content: object, param: str, inside: str = "") -> Message:
    """`inside` is the type of the block whose content this is, if it is not a message's own."""
    message = Message(role)
    for at, block in enumerate(read.budget.paced(blocks_of(content, param))):
        kind, where = label_of(block.get("type")), f"{param}[{at}]"
        if kind == "text":
            message.texts.append(text_of(block.get("text"), where))
            read.skip_if_set(block, "citations", "the marks around cited text", where)
        elif kind == "image":
            message.images.append(_image(block, where, read.budget))
        elif kind == "document" and inside != "document" and object_in(block.get("source")).get("type") in AS_TEXT:
            _read_document(read, block, where, message)
        elif kind == "tool_use" and not inside:
            name = name_of(block.get("name") or "", where)
            message.calls.append(ToolCall(name, block.get("input") or {}, label_of(block.get("id"))))
        elif kind == "tool_result" and not inside:
            inner = _message(read, "tool", block.get("content"), f"{where}.content", inside=kind)
            message.results.append(ToolResult("".join(inner.texts), label_of(block.get("tool_use_id"))))
            message.images += inner.images
        else:
            read.skip(where, f"a block of type {kind}")
            continue
        read.skip_if_set(block, "toolset_name", "the name of a set of tools", where)
        read.skip_unknown(block, KNOWN[kind], where)
    return message


def _image(block: Json, param: str, budget: Budget) -> Image:
    source = object_in(block.get("source"))
    size = size_of(text_of(source.get("data"), param), param, budget) if source.get("type") == "base64" else None
    oversized = object_of(block.get("transformations"), f"{param}.transformations").get("oversized_image")
    return Image(param, size, may_shrink=oversized != "error")


def _read_document(read: Conversation, block: Json, param: str, message: Message) -> None:
    source = object_in(block.get("source"))
    content = text_of(source.get("data"), param) if source["type"] == "text" else source.get("content")
    inner = _message(read, message.role, content, f"{param}.source.content", inside="document")
    message.texts += [text_of(block[key], f"{param}.{key}") for key in ("title", "context") if block.get(key)]
    message.texts += inner.texts
    message.images += inner.images
    read.unmeasured = True
    if object_of(block.get("citations"), f"{param}.citations").get("enabled"):
        read.skip(f"{param}.citations", "the instructions for citing, which are hundreds of tokens")

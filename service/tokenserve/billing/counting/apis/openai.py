"""OpenAI's Chat Completions and Responses."""

from tokenserve.base.budget import Budget
from tokenserve.base.fields import Json, asked_output, blocks_of, label_of, name_of, object_of, objects, text_of
from tokenserve.billing.counting.apis.images import size_of_url
from tokenserve.billing.counting.apis.known_fields import OPENAI as KNOWN
from tokenserve.billing.counting.conversation import Conversation, Image, Message, ToolCall, ToolResult
from tokenserve.errors import InvalidField

TEXT_KEYS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}


def read_chat(request: Json, budget: Budget) -> Conversation:
    output_tokens = asked_output(request, "max_completion_tokens", "max_tokens")
    read = Conversation("openai-chat", output_tokens=output_tokens, budget=budget)
    if request.get("messages") is None:
        raise InvalidField("messages is required", param="messages")
    for at, given in enumerate(budget.paced(objects(request["messages"], "messages"))):
        param = f"messages[{at}]"
        message = _message(read, text_of(given.get("role"), f"{param}.role"), given.get("content"), f"{param}.content")
        message.name = text_of(given.get("name"), f"{param}.name")
        if given.get("refusal"):
            message.texts.append(text_of(given["refusal"], f"{param}.refusal"))
            read.unmeasured = True
        calls = objects(given.get("tool_calls"), f"{param}.tool_calls")
        for call in budget.paced(
            calls + ([{"function": given["function_call"]}] if given.get("function_call") else [])
        ):
            function = object_of(call.get("function") or call.get("custom"), param)
            message.calls.append(_call(function, call.get("id"), param))
        if message.role in ("tool", "function"):
            _as_result(message, given.get("tool_call_id"))
        read.skip_stored(given, "audio", within=param)
        read.skip_unknown(given, KNOWN["chat_message"], param)
        read.messages.append(message)
    functions = objects(request.get("functions"), "functions")
    read.tools, read.legacy_functions = list(functions), bool(functions)
    _read_tools(read, request, request.get("tool_choice") or request.get("function_call"))
    wanted = object_of(request.get("response_format"), "response_format")
    read.schema = object_of(wanted.get("json_schema"), "response_format.json_schema") or None
    if request.get("web_search_options") is not None:
        read.skip("web_search_options", "what the search finds")
    read.skip_if_set(request, "prediction", "the predicted tokens that the model rejects, which are billed as output")
    read.skip_if_set(request, "audio", "the instructions for speaking")
    read.skip_unknown(request, KNOWN["chat"], "request")
    return read


def read_responses(request: Json, budget: Budget) -> Conversation:
    read = Conversation("openai-responses", output_tokens=asked_output(request, "max_output_tokens"), budget=budget)
    if request.get("instructions"):
        read.messages.append(_message(read, "system", request["instructions"], "instructions"))
    if isinstance(request.get("prompt"), str) and "input" not in request:
        request = request | {"input": request["prompt"], "prompt": None}
    given = request.get("input")
    items = [{"role": "user", "content": given}] if isinstance(given, str) else objects(given, "input")
    for at, item in enumerate(budget.paced(items)):
        read.messages.append(_item(read, item, f"input[{at}]"))
    _read_tools(read, request, request.get("tool_choice"))
    wanted = object_of(object_of(request.get("text"), "text").get("format"), "text.format")
    read.schema = wanted if wanted.get("type") == "json_schema" else None
    read.skip_stored(request, "previous_response_id", "conversation", "prompt")
    if object_of(request.get("reasoning"), "reasoning").get("mode") == "pro":
        read.skip("reasoning.mode", "pro mode's hidden input")
    read.skip_if_set(request, "context_management", "the provider may summarize the input, which is counted in full")
    if object_of(request.get("image"), "image").get("context_compression") == "enabled":
        read.skip("image.context_compression", "the provider may compress images, which are counted in full")
    background = object_of(request.get("background_options"), "background_options")
    read.skip_stored(background, "continuation_id", within="background_options")
    read.skip_unknown(request, KNOWN["responses"], "request")
    return read


def _item(read: Conversation, item: Json, param: str) -> Message:
    # A reference to a stored item may leave its type out, as a message may.
    is_reference = "id" in item and "role" not in item and "content" not in item
    kind = label_of(item.get("type") or ("item_reference" if is_reference else "message"))
    if kind == "message":
        read.skip_unknown(item, KNOWN["message"], param)
        return _message(read, text_of(item.get("role"), f"{param}.role"), item.get("content"), f"{param}.content")
    read.skip_if_set(item, "namespace", "the namespace of a tool", param)
    if kind in ("function_call", "custom_tool_call"):
        read.skip_unknown(item, KNOWN["call"], param)
        return Message("assistant", calls=[_call(item, item.get("call_id"), param)])
    if kind in ("function_call_output", "custom_tool_call_output"):
        read.skip_unknown(item, KNOWN["result"], param)
        return _as_result(_message(read, "tool", item.get("output"), f"{param}.output"), item.get("call_id"))
    read.skip(param, f"an item of type {kind}")
    return Message("")


def _message(read: Conversation, role: str, content: object, param: str) -> Message:
    if not role:
        raise InvalidField("every message needs a role", param=param)
    if content is None and role in ("user", "system", "developer"):
        raise InvalidField(f"a {role} message needs content", param=param)
    message = Message(role)
    for at, part in enumerate(read.budget.paced(blocks_of(content, param))):
        kind, where = label_of(part.get("type")), f"{param}[{at}]"
        if kind in TEXT_KEYS:
            message.texts.append(text_of(part.get(TEXT_KEYS[kind]), where))
            read.unmeasured |= kind == "refusal"
        elif kind in ("image_url", "input_image"):
            image = (
                part["image_url"] if isinstance(part.get("image_url"), dict) else part | {"url": part.get("image_url")}
            )
            size = size_of_url(text_of(image.get("url"), where), where, read.budget)
            message.images.append(Image(where, size, label_of(image.get("detail") or "auto")))
        else:
            read.skip(where, f"a part of type {kind}")
            continue
        read.skip_unknown(part, KNOWN["part"], where)
    return message


def _call(function: Json, id: object, param: str) -> ToolCall:
    name = name_of(function.get("name") or "", param)
    arguments = function.get("arguments") or function.get("input") or ""
    return ToolCall(name, arguments, label_of(id), has_item_id=bool(function.get("id")))


def _as_result(message: Message, id: object) -> Message:
    message.results = [ToolResult("".join(message.texts), label_of(id), message.name)]
    message.texts, message.name = [], ""
    return message


def _read_tools(read: Conversation, request: Json, choice: object) -> None:
    read.parallel_calls = request.get("parallel_tool_calls") is not False
    for at, tool in enumerate(read.budget.paced(objects(request.get("tools"), "tools"))):
        if tool.get("type", "function") == "function":
            _read_function(read, object_of(tool.get("function"), f"tools[{at}].function") or tool, f"tools[{at}]")
        else:
            read.skip(f"tools[{at}]", f"a tool of type {label_of(tool['type'])}")
    if isinstance(choice, str):
        read.tool_choice = choice
    elif isinstance(choice, dict) and (
        name := (object_of(choice.get("function"), "tool_choice") or choice).get("name")
    ):
        read.tool_choice, read.chosen_tool = "named", name_of(name, "tool_choice")
    elif choice and not _is_free(read, choice):
        read.skip("tool_choice", "the instructions for this kind of choice")


def _is_free(read: Conversation, choice: object) -> bool:
    """Recorded bills of Responses have every tool in them, and nothing more, whichever tools are allowed."""
    return read.api == "openai-responses" and isinstance(choice, dict) and choice.get("type") == "allowed_tools"


def _read_function(read: Conversation, function: Json, param: str) -> None:
    if function.get("defer_loading"):
        read.skip(param, "a deferred tool, which is billed only once the model has loaded it")
        return
    read.tools.append(function)
    read.skip_if_set(function, "async", "the instructions for calling a tool without waiting", param)
    read.skip_if_set(function, "output_schema", "the type of the tool's result", param)
    if function.get("allowed_callers") not in (None, [], ["direct"]):
        read.skip(f"{param}.allowed_callers", "the instructions for calling a tool from code")
    read.skip_unknown(function, KNOWN["function"], param)

"""Gemini's generateContent and countTokens, whose keys may be in camel case or snake case."""

from pydantic.alias_generators import to_camel

from tokenserve.billing.apis.fields import asked_output, object_of, objects, text_of
from tokenserve.billing.apis.images import size_of
from tokenserve.billing.conversation import Conversation, Image, Json, Message, ToolCall, ToolResult
from tokenserve.errors import InvalidField


def _camel(value: object, param: str) -> Json:
    return {
        to_camel(key) if "_" in key else key: item for key, item in object_of(value, param).items() if item is not None
    }


def _listed(value: object, param: str) -> list[Json]:
    """Google's JSON takes one object where a list of one is meant."""
    return [_camel(item, param) for item in objects([value] if isinstance(value, dict) else value, param)]


def read_contents(body: Json) -> Conversation:
    request = _camel(body, "request")
    request = _camel(request.get("generateContentRequest"), "generateContentRequest") or request
    if "contents" not in request:
        raise InvalidField("contents is required", param="contents")
    config = _camel(request.get("generationConfig"), "generationConfig")
    read = Conversation("gemini", output_tokens=asked_output(config, "maxOutputTokens"))
    if system := _camel(request.get("systemInstruction"), "systemInstruction"):
        read.messages.append(_message(read, system | {"role": "system"}, "systemInstruction"))
    for at, content in enumerate(_listed(request["contents"], "contents")):
        read.messages.append(_message(read, content, f"contents[{at}]"))
    for at, tool in enumerate(_listed(request.get("tools"), "tools")):
        for function in _listed(tool.pop("functionDeclarations", None), f"tools[{at}]"):
            read.tools.append({"parameters": function.get("parametersJsonSchema")} | function)
        for name in tool:
            read.skip(f"tools[{at}]", f"the tool {name}")
    # A responseJsonSchema is not billed.
    read.schema = {"schema": config["responseSchema"]} if "responseSchema" in config else None
    read.skip_stored(request, "cachedContent")
    return read


def _message(read: Conversation, content: Json, param: str) -> Message:
    message = Message("assistant" if content.get("role") == "model" else str(content.get("role") or "user"))
    for at, part in enumerate(_listed(content.get("parts"), f"{param}.parts")):
        where = f"{param}.parts[{at}]"
        media = _camel(part.get("inlineData") or part.get("fileData"), where)
        if "text" in part:
            message.texts.append(text_of(part["text"], where))
        elif call := _camel(part.get("functionCall"), where):
            message.calls.append(ToolCall(str(call.get("name") or ""), call.get("args") or {}))
        elif result := _camel(part.get("functionResponse"), where):
            message.results.append(ToolResult(result.get("response") or {}, name=str(result.get("name") or "")))
        elif media.get("mimeType") in ("image/png", "image/jpeg", "image/webp", "image/gif"):
            message.images.append(
                Image(where, size_of(text_of(media["data"], where), where) if "data" in media else None)
            )
        else:
            read.skip(where, media.get("mimeType") or ", ".join(part))
    return message

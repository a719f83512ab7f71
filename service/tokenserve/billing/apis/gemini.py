"""Gemini's generateContent and countTokens, whose keys may be in camel case or snake case."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from pydantic.alias_generators import to_camel

from tokenserve.billing.apis.fields import asked_output, label_of, name_of, object_of, objects, text_of
from tokenserve.billing.apis.images import size_of
from tokenserve.billing.conversation import Conversation, Image, Json, Message, ToolCall, ToolResult
from tokenserve.billing.meter import Meter
from tokenserve.errors import InvalidField

# No key that is read is longer, and `to_camel` takes quadratic time.
LONGEST_KEY = 40

_to_camel = lru_cache(maxsize=1024)(to_camel)


def _camel(value: object, param: str, meter: Meter) -> Json:
    return {_key(key): item for key, item in meter.paced(object_of(value, param).items()) if item is not None}


def _key(key: str) -> str:
    return _to_camel(key) if len(key) <= LONGEST_KEY and "_" in key else key


def _listed(value: object, param: str, meter: Meter) -> Iterator[Json]:
    """Google's JSON takes one object where a list of one is meant."""
    items = objects([value] if isinstance(value, dict) else value, param)
    return (_camel(item, param, meter) for item in meter.paced(items))


def read_contents(body: Json, meter: Meter) -> Conversation:
    request = _camel(body, "request", meter)
    request = _camel(request.get("generateContentRequest"), "generateContentRequest", meter) or request
    if "contents" not in request:
        raise InvalidField("contents is required", param="contents")
    config = _camel(request.get("generationConfig"), "generationConfig", meter)
    read = Conversation("gemini", output_tokens=asked_output(config, "maxOutputTokens"), meter=meter)
    if system := _camel(request.get("systemInstruction"), "systemInstruction", meter):
        read.messages.append(_message(read, system | {"role": "system"}, "systemInstruction"))
    for at, content in enumerate(_listed(request["contents"], "contents", meter)):
        read.messages.append(_message(read, content, f"contents[{at}]"))
    for at, tool in enumerate(_listed(request.get("tools"), "tools", meter)):
        for function in _listed(tool.pop("functionDeclarations", None), f"tools[{at}]", meter):
            read.tools.append({"parameters": function.get("parametersJsonSchema")} | function)
        for name in meter.paced(tool):
            read.skip(f"tools[{at}]", f"the tool {name}")
    # A responseJsonSchema is not billed.
    read.schema = {"schema": config["responseSchema"]} if "responseSchema" in config else None
    read.skip_stored(request, "cachedContent")
    return read


def _message(read: Conversation, content: Json, param: str) -> Message:
    message = Message("assistant" if content.get("role") == "model" else label_of(content.get("role") or "user"))
    for at, part in enumerate(_listed(content.get("parts"), f"{param}.parts", read.meter)):
        where = f"{param}.parts[{at}]"
        media = _camel(part.get("inlineData") or part.get("fileData"), where, read.meter)
        if "text" in part:
            message.texts.append(text_of(part["text"], where))
        elif call := _camel(part.get("functionCall"), where, read.meter):
            message.calls.append(ToolCall(name_of(call.get("name") or "", where), call.get("args") or {}))
        elif result := _camel(part.get("functionResponse"), where, read.meter):
            name = name_of(result.get("name") or "", where)
            message.results.append(ToolResult(result.get("response") or {}, name=name))
        elif media.get("mimeType") in ("image/png", "image/jpeg", "image/webp", "image/gif"):
            message.images.append(
                Image(where, size_of(text_of(media["data"], where), where, read.meter) if "data" in media else None)
            )
        else:
            read.skip(where, label_of(media.get("mimeType") or ", ".join(islice(part, 50))))
    return message

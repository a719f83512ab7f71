"""Gemini's generateContent and countTokens, whose keys may be in camel case or snake case."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from pydantic.alias_generators import to_camel

from tokenserve.base.budget import Budget
from tokenserve.base.fields import Json, asked_output, label_of, name_of, object_of, objects, text_of
from tokenserve.billing.counting.apis.images import size_of
from tokenserve.billing.counting.apis.known_fields import GEMINI as KNOWN
from tokenserve.billing.counting.conversation import Conversation, Image, Message, ToolCall, ToolResult
from tokenserve.errors import InvalidField

# No key that is read is longer, and `to_camel` takes quadratic time.
LONGEST_KEY = 40
IMAGE_TYPES = ("image/png", "image/jpeg", "image/webp", "image/gif")
# These can hold text or audio, and no record shows whether that is billed.
MAY_BE_BILLED = ("audioTranscriptionConfig", "responseFormat", "speechConfig", "translationConfig")

_to_camel = lru_cache(maxsize=1024)(to_camel)


def _camel(value: object, param: str, budget: Budget) -> Json:
    return {_key(key): item for key, item in budget.paced(object_of(value, param).items()) if item is not None}


def _key(key: str) -> str:
    return _to_camel(key) if len(key) <= LONGEST_KEY and "_" in key else key


def _listed(value: object, param: str, budget: Budget) -> Iterator[Json]:
    """Google's JSON takes one object where a list of one is meant."""
    items = objects([value] if isinstance(value, dict) else value, param)
    return (_camel(item, param, budget) for item in budget.paced(items))


def read_contents(body: Json, budget: Budget) -> Conversation:
    request = _camel(body, "request", budget)
    request = _camel(request.get("generateContentRequest"), "generateContentRequest", budget) or request
    if "contents" not in request:
        raise InvalidField("contents is required", param="contents")
    config = _camel(request.get("generationConfig"), "generationConfig", budget)
    read = Conversation("gemini", output_tokens=asked_output(config, "maxOutputTokens"), budget=budget)
    detail = _detail(config.get("mediaResolution"), "auto")
    if system := _camel(request.get("systemInstruction"), "systemInstruction", budget):
        read.system_has_role = bool(system.get("role"))
        read.messages.append(_message(read, system | {"role": "system"}, "systemInstruction", detail))
    for at, content in enumerate(_listed(request["contents"], "contents", budget)):
        read.messages.append(_message(read, content, f"contents[{at}]", detail))
    for at, tool in enumerate(_listed(request.get("tools"), "tools", budget)):
        _read_tool(read, tool, f"tools[{at}]")
    # A responseJsonSchema is not billed.
    read.schema = {"schema": config["responseSchema"]} if "responseSchema" in config else None
    for name in MAY_BE_BILLED:
        read.skip_if_set(config, name, "whatever it adds to the prompt", "generationConfig")
    read.skip_stored(request, "cachedContent", "continuationToken")
    read.skip_unknown(request, KNOWN["request"], "request")
    read.skip_unknown(config, KNOWN["generationConfig"], "generationConfig")
    return read


def _read_tool(read: Conversation, tool: Json, param: str) -> None:
    for function in _listed(tool.pop("functionDeclarations", None), param, read.budget):
        read.tools.append(function)
        read.unmeasured |= bool(function.get("response") or function.get("responseJsonSchema"))
        read.skip_unknown(function, KNOWN["functionDeclaration"], param)
    for name in read.budget.paced(tool):
        read.skip(param, f"the tool {name}")


def _message(read: Conversation, content: Json, param: str, detail: str) -> Message:
    message = Message("assistant" if content.get("role") == "model" else label_of(content.get("role") or "user"))
    for at, part in enumerate(_listed(content.get("parts"), f"{param}.parts", read.budget)):
        where = f"{param}.parts[{at}]"
        if "text" in part:
            message.texts.append(text_of(part["text"], where))
        elif call := _camel(part.get("functionCall"), where, read.budget):
            message.calls.append(ToolCall(name_of(call.get("name") or "", where), call.get("args") or {}))
            read.skip_unknown(call, KNOWN["functionCall"], where)
        elif result := _camel(part.get("functionResponse"), where, read.budget):
            _read_result(read, result, f"{where}.functionResponse", detail, message)
        else:
            _read_media(read, part, where, detail, message)
            continue
        _skip_extras(read, part, where)
    read.skip_unknown(content, KNOWN["content"], param)
    return message


def _read_result(read: Conversation, result: Json, param: str, detail: str, message: Message) -> None:
    message.results.append(ToolResult(result.get("response") or {}, name=name_of(result.get("name") or "", param)))
    for at, part in enumerate(_listed(result.get("parts"), f"{param}.parts", read.budget)):
        _read_media(read, part, f"{param}.parts[{at}]", detail, message)
        read.unmeasured = True
    read.skip_unknown(result, KNOWN["functionResponse"], param)


def _read_media(read: Conversation, part: Json, param: str, detail: str, message: Message) -> None:
    media = _camel(part.get("inlineData") or part.get("fileData"), param, read.budget)
    if media.get("mimeType") not in IMAGE_TYPES:
        read.skip(param, label_of(media.get("mimeType") or ", ".join(islice(part, 50))))
        return
    resolution = _camel(part.get("mediaResolution"), f"{param}.mediaResolution", read.budget)
    size = size_of(text_of(media["data"], param), param, read.budget) if "data" in media else None
    image = Image(param, size, _detail(resolution.get("level"), detail))
    message.images.append(image)
    read.unmeasured |= image.detail != "auto"
    if resolution.get("numTokens"):
        read.skip(f"{param}.mediaResolution.numTokens", "the image is counted at its usual resolution")
    _skip_extras(read, part, param)


def _skip_extras(read: Conversation, part: Json, param: str) -> None:
    read.skip_if_set(part, "thoughtSignature", "the earlier thinking that it stands for", param)
    read.skip_unknown(part, KNOWN["part"], param)


def _detail(level: object, otherwise: str) -> str:
    """
    >>> _detail("MEDIA_RESOLUTION_ULTRA_HIGH", "auto"), _detail(None, "low")
    ('ultra_high', 'low')
    """
    name = level[:LONGEST_KEY].lower().removeprefix("media_resolution_") if isinstance(level, str) else ""
    return otherwise if name in ("", "unspecified") else name

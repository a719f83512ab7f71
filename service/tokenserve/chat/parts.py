"""The pieces of a Chat Completions message that every format reads: its parts, reasoning and tool calls."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from tokenserve.chat.chat import Chat, Json
from tokenserve.errors import InvalidField, UnsupportedContent, excerpt

if TYPE_CHECKING:
    from tokenserve.chat.images.image import ImagePart

# Each kind of part that counts as text, and the key that holds it.
TEXT_KEYS = {
    "text": "text",
    "input_text": "text",
    "output_text": "text",
    "refusal": "refusal",
    "thinking": "thinking",
    "tool_reference": "name",
}
IMAGE_TYPES = ("image_url", "input_image")
# transformers and Anthropic have a part of type "image" instead.
AS_IMAGE_URL = "send an image as a part of type image_url, or of type input_image in a Responses request"
# Claude Code starts its system prompt with a line that changes in every request, and would defeat a prefix cache.
BILLING_HEADER = "x-anthropic-billing-header"

Part = tuple[str, str, Json]  # Its kind, its text, and the part as it was sent.


class MovedPart(dict[str, Any]):
    """A part that a wire form has put into a message. It keeps its path in the request, for errors."""

    def __init__(self, part: Json, param: str) -> None:
        super().__init__(part)
        self.param = param


class UnexpectedImage(UnsupportedContent):
    """A chat that was read as text has an image."""


def unsupported(kind: object, param: str, remedy: str | None = None) -> UnsupportedContent:
    return UnsupportedContent(f"a part of type {excerpt(kind)} cannot be rendered exactly", remedy=remedy, param=param)


def parts_of(content: object, param: str, image_marker: str | None = None) -> list[Part]:
    """An image is of the kind "image", and has the marker for its text. With no marker, it is refused."""
    if content is None or isinstance(content, str):
        return [] if content is None else [("text", content, {})]
    if not isinstance(content, list):
        raise InvalidField("content must be text, a list of parts, or null", param=param)
    parts = []
    for at, given in enumerate(content):
        part = given if isinstance(given, dict) else {"text": given}
        kind = part.get("type", "text" if "text" in part else None)
        if (kind != "text" or "image_url" in part) and is_image(part):
            if image_marker is None:
                cause = f"tokenserve cannot render a part of type {excerpt(part.get('type') or 'image_url')}"
                raise UnexpectedImage(f"{cause} in this chat format", param=_path_of(part, f"{param}[{at}]"))
            parts.append(("image", image_marker, part))
            continue
        if not isinstance(kind, str) or kind not in TEXT_KEYS:
            raise unsupported(kind, f"{param}[{at}]", AS_IMAGE_URL if kind == "image" else None)
        if not isinstance(text := part.get(TEXT_KEYS[kind]), str):
            raise InvalidField(f"a {kind} part needs its {TEXT_KEYS[kind]}", param=f"{param}[{at}]")
        parts.append((kind, text, part))
    return parts


def texts_of(content: object, param: str) -> list[str]:
    return [text for _, text, _ in parts_of(content, param)]


def is_image(part: Json) -> bool:
    """vLLM goes by a part's keys if it has no type, or has a uuid."""
    kind = part.get("type")
    return kind in IMAGE_TYPES or ("image_url" in part and (kind is None or part.get("uuid") is not None))


def image_parts(chat: Chat) -> "list[ImagePart]":
    """The chat's images, in the order of its messages."""
    for message in chat.messages:
        if type(message.get("content")) is not str:
            return [*_image_parts(chat.messages)]
    return []


def _image_parts(messages: list[Json]) -> "Iterator[ImagePart]":
    for index, message in enumerate(messages):
        if isinstance(content := message.get("content"), list):
            for at, part in enumerate(content):
                if isinstance(part, dict) and is_image(part):
                    yield _image_part(part, _path_of(part, f"messages[{index}].content[{at}]"))


def _image_part(part: Json, param: str) -> "ImagePart":
    from tokenserve.chat.images.image import ImagePart

    url, uuid = part.get("image_url"), part.get("uuid")
    if isinstance(url, dict):
        url = url.get("url")
    if not url or not isinstance(url, str):
        remedy = "send the image itself; none is stored, so a uuid or a file's id cannot stand for one"
        raise InvalidField("an image needs a URL", remedy=remedy, param=param)
    if not isinstance(uuid, str | None):
        raise InvalidField("an image's uuid should be text", param=f"{param}.uuid")
    return ImagePart(url, uuid, param)


def _path_of(part: Json, in_chat: str) -> str:
    return part.param if isinstance(part, MovedPart) else in_chat


def role_of(message: Json, at: int) -> str:
    if not isinstance(role := message.get("role"), str):
        raise InvalidField("every message needs a role", param=f"messages[{at}].role")
    return role


def reasoning_of(message: Json, at: int) -> str | None:
    reasoning = message.get("reasoning")
    if reasoning is None:
        reasoning = message.get("reasoning_content")
    if not isinstance(reasoning, str | None):
        raise InvalidField("a message's reasoning should be text", param=f"messages[{at}].reasoning")
    return reasoning


def calls_of(message: Json, at: int) -> list[Json]:
    """The message's tool calls, each of which is sure to have a `function` object."""
    calls = message.get("tool_calls") or []
    call: Any
    for index, call in enumerate(calls if isinstance(calls, list) else [None]):
        is_function = isinstance(call, dict) and call.get("type", "function") == "function"
        if not is_function or not isinstance(call.get("function"), dict):
            param = f"messages[{at}].tool_calls[{index}]"
            raise InvalidField("a tool call must be of type function, with a function", param=param)
    return calls


def functions_of(tools: list[Json]) -> list[Json]:
    """The function of each tool, which is sure to have a name."""
    for at, tool in enumerate(tools):
        is_function = isinstance(tool, dict) and tool.get("type", "function") == "function"
        if not is_function or not isinstance(function := tool.get("function"), dict) or "name" not in function:
            raise InvalidField("a tool must be of type function, with a function that has a name", param=f"tools[{at}]")
    return [tool["function"] for tool in tools]


def check_ending(chat: Chat) -> None:
    if chat.add_generation_prompt and chat.continue_final_message:
        raise InvalidField("continue_final_message needs add_generation_prompt off", param="continue_final_message")

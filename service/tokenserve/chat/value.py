"""The one value that every way of sending a chat becomes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

from tokenserve.errors import InvalidField

Json = dict[str, Any]


class ChatOptions(TypedDict, total=False):
    """What may be said of a chat beside its messages and tools. `Model.render_chat` describes each."""

    add_generation_prompt: bool
    continue_final_message: bool
    reasoning_effort: str | None
    documents: list[Json] | None
    chat_template_kwargs: Json | None


@dataclass(slots=True)
class Chat:
    """Messages and tools in the form of OpenAI's Chat Completions, and how the prompt should end."""

    messages: list[Json]
    tools: list[Json] | None = None
    add_generation_prompt: bool = True
    continue_final_message: bool = False
    reasoning_effort: str | None = None
    documents: list[Json] | None = None
    template_arguments: Mapping[str, Any] = field(default_factory=dict)
    reasoning_alias: bool = True  # Whether a message's reasoning_content may stand for its reasoning.


def read_chat_completion(fields: Mapping[str, Any]) -> Chat:
    """The chat in a Chat Completions request. Fields that do not shape the prompt are passed over."""
    if fields.get("chat_template") is not None:
        raise InvalidField("templates come only from the operator, never from a request", param="chat_template")
    if (messages := _objects(fields, "messages")) is None:
        raise InvalidField("messages is required", param="messages")
    continues = bool(_optional(fields, "continue_final_message", bool, "true or false"))
    prompts = _optional(fields, "add_generation_prompt", bool, "true or false")
    return Chat(
        messages,
        _objects(fields, "tools") or None,
        not continues if prompts is None else prompts,
        continues,
        _optional(fields, "reasoning_effort", str, "text"),
        _objects(fields, "documents"),
        _optional(fields, "chat_template_kwargs", dict, "an object") or {},
    )


def _optional(fields: Mapping[str, Any], name: str, kind: type, described: str) -> Any:
    value = fields.get(name)
    if value is not None and not isinstance(value, kind):
        raise InvalidField(f"{name} should be {described}", param=name)
    return value


def _objects(fields: Mapping[str, Any], name: str) -> list[Json] | None:
    items: list[Json] | None = _optional(fields, name, list, "a list of objects")
    for at, item in enumerate(items or ()):
        if not isinstance(item, dict):
            raise InvalidField(f"{name}[{at}] should be an object", param=f"{name}[{at}]")
    return items

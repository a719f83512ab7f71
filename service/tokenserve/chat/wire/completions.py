"""OpenAI's Chat Completions."""

from collections.abc import Mapping
from typing import Any

from tokenserve.base.fields import objects, optional, required
from tokenserve.chat.chat import Chat, Json
from tokenserve.errors import InvalidField

# Other APIs have these, and a caller who sends one expects it to change the prompt.
IGNORED_FIELDS = {
    "system": "Chat Completions has no such field",
    "thinking": "vLLM ignores it in Chat Completions; set reasoning_effort or chat_template_kwargs",
}


def read_chat_completion(request: Mapping[str, Any]) -> Chat:
    """The chat in a request. Fields that do not shape the prompt are passed over."""
    fields = request if type(request) is dict else dict(request)
    arguments = _template_arguments(fields)
    if (messages := _optional(fields, "messages", list)) is None or not _has_only_objects(messages):
        messages = objects(required(fields, "messages", list), "messages")
    continues = bool(_optional(fields, "continue_final_message", bool))
    prompts = _optional(fields, "add_generation_prompt", bool)
    tools, documents = fields.get("tools"), fields.get("documents")
    chat = Chat(
        messages,
        None if tools is None else objects(tools, "tools") or None,
        not continues if prompts is None else prompts,
        continues,
        _optional(fields, "reasoning_effort", str),
        None if documents is None else objects(documents, "documents"),
        arguments,
        unset_among(arguments) if arguments else (),
        _optional(fields, "response_format", dict),
    )
    if fields.get("tool_choice") == "none":
        chat.forbids_calls = True
    if "system" in fields or "thinking" in fields:
        chat.dropped_parts = _ignored(fields)
    return chat


def _optional(fields: Json, name: str, kind: type) -> Any:
    """What `optional` gives. This module is compiled, and so calls that only for a value that may be wrong."""
    value = fields.get(name)
    return value if value is None or type(value) is kind else optional(fields, name, kind)


def _has_only_objects(items: list[Any]) -> bool:
    for item in items:  # noqa: SIM110 (compiled, a loop is several times as quick)
        if type(item) is not dict:
            return False
    return True


def _ignored(fields: Mapping[str, Any]) -> list[tuple[str, str]]:
    return [(name, why) for name, why in IGNORED_FIELDS.items() if fields.get(name)]


def template_arguments(fields: Mapping[str, Any]) -> Json:
    """vLLM takes these in every wire form."""
    return _template_arguments(fields if type(fields) is dict else dict(fields))


def _template_arguments(fields: Json) -> Json:
    if fields.get("chat_template") is not None:
        raise InvalidField("templates come only from the operator, never from a request", param="chat_template")
    return _optional(fields, "chat_template_kwargs", dict) or {}


def unset_among(arguments: Json) -> set[str]:
    """An argument that is null or "auto" leaves the default as it is, except in a Responses request."""
    return {name for name, value in arguments.items() if value is None or value == "auto"}


def function_call(id: str, name: str, arguments: object) -> Json:
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def json_schema_response(schema: object) -> Json:
    """The response_format that asks for JSON of this schema."""
    return {"type": "json_schema", "json_schema": {"schema": schema}}

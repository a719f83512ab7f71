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


def read_chat_completion(fields: Mapping[str, Any]) -> Chat:
    """The chat in a request. Fields that do not shape the prompt are passed over."""
    arguments = template_arguments(fields)
    messages = objects(required(fields, "messages", list), "messages")
    continues = bool(optional(fields, "continue_final_message", bool))
    prompts = optional(fields, "add_generation_prompt", bool)
    chat = Chat(messages, None, not continues if prompts is None else prompts, continues, None, None, arguments)
    # Most chats have none of the rest, and to check each regardless would take as long as all else here.
    if (tools := fields.get("tools")) is not None:
        chat.tools = objects(tools, "tools") or None
    if fields.get("reasoning_effort") is not None:
        chat.reasoning_effort = optional(fields, "reasoning_effort", str)
    if (documents := fields.get("documents")) is not None:
        chat.documents = objects(documents, "documents")
    if arguments:
        chat.unset_arguments = unset_among(arguments)
    if fields.get("response_format") is not None:
        chat.response_format = optional(fields, "response_format", dict)
    if "system" in fields or "thinking" in fields:
        chat.dropped_parts = _ignored(fields)
    chat.forbids_calls = fields.get("tool_choice") == "none"
    return chat


def _ignored(fields: Mapping[str, Any]) -> list[tuple[str, str]]:
    return [(name, why) for name, why in IGNORED_FIELDS.items() if fields.get(name)]


def template_arguments(fields: Mapping[str, Any]) -> Json:
    """vLLM takes these in every wire form."""
    if fields.get("chat_template") is not None:
        raise InvalidField("templates come only from the operator, never from a request", param="chat_template")
    return optional(fields, "chat_template_kwargs", dict) or {}


def unset_among(arguments: Json) -> set[str]:
    """An argument that is null or "auto" leaves the default as it is, except in a Responses request."""
    return {name for name, value in arguments.items() if value is None or value == "auto"}


def function_call(id: str, name: str, arguments: object) -> Json:
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def json_schema_response(schema: object) -> Json:
    """The response_format that asks for JSON of this schema."""
    return {"type": "json_schema", "json_schema": {"schema": schema}}

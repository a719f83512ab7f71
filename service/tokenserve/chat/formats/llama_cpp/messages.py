"""A chat's messages and tools as llama.cpp hands them to a template."""

from itertools import dropwhile
from operator import not_
from typing import Any

from tokenserve.base.budget import Budget
from tokenserve.base.fields import Json
from tokenserve.base.json.reader import parsed_json
from tokenserve.base.json.writer import to_json
from tokenserve.chat.formats.llama_cpp.capabilities import Capabilities
from tokenserve.chat.formats.llama_cpp.environment import ASCII_SPACE
from tokenserve.chat.formats.llama_cpp.families import HARMONY_CHANNEL
from tokenserve.chat.parts import calls_of, functions_of, parts_of, role_of
from tokenserve.errors import InvalidField

OPTIONAL_FIELDS = ("reasoning_content", "name", "tool_call_id")
# llama.cpp trims the texts for a template that has this.
STEPFUN = "You have access to the following functions in JSONSchema format"


class MessageConverter:
    def __init__(self, source: str, capabilities: Capabilities, budget: Budget) -> None:
        self._capabilities, self._budget = capabilities, budget
        self._knows_developer = HARMONY_CHANNEL in source
        self._trimmed = ASCII_SPACE if STEPFUN in source else ""

    def messages(self, given: list[Json]) -> list[Json]:
        messages = [self._message(message, at) for at, message in enumerate(given)]
        if not self._capabilities.shows_system and messages and messages[0]["role"] == "system":
            system = messages.pop(0)["content"]
            if messages:
                if not isinstance(system, str) or not isinstance(messages[0]["content"], str):
                    raise InvalidField("this template has no place for a system message in parts", param="messages")
                messages[0]["content"] = f"{system}\n{messages[0]['content']}"
        return messages

    def _message(self, given: Json, at: int) -> Json:
        self._budget.tick()
        role = role_of(given, at)
        parts = converted_parts(given, at, self._trimmed)
        form = self._capabilities.content_form
        message: Json = {"role": "system" if role == "developer" and not self._knows_developer else role}
        if form == "parts" or (form == "as given" and parts and isinstance(given["content"], list)):
            message["content"] = parts or [{"type": "text", "text": ""}]
        else:
            message["content"] = joined(parts, "\n")
        message |= optional_fields(given, at, self._trimmed)
        if calls := calls_of(given, at):
            message["tool_calls"] = [self._call(call, at) for call in calls]
        return message | self._others(given, ("role", "content", "tool_calls", *OPTIONAL_FIELDS))

    def _call(self, call: Json, at: int) -> Json:
        function, takes_objects = call["function"], self._capabilities.takes_object_arguments
        arguments = function.get("arguments")
        if isinstance(arguments, str) and takes_objects:
            if (arguments := parsed_json(arguments, self._budget, ...)) is ...:
                raise InvalidField("a tool call's arguments are not JSON", param=f"messages[{at}].tool_calls")
        elif not isinstance(arguments, str) and not takes_objects:
            arguments = to_json(arguments, separators=(",", ":"))
        if not isinstance(id := call.get("id") or "", str):
            raise InvalidField("a tool call's id should be text", param=f"messages[{at}].tool_calls")
        named = {"name": function.get("name"), "arguments": arguments} | self._others(function, ("name", "arguments"))
        written = {"type": "function", "function": named} | ({"id": id} if id else {})
        return written | self._others(call, ("type", "function", "id"))

    def _others(self, given: Json, known: tuple[str, ...]) -> Json:
        keeps = self._capabilities.family.keeps_other_fields
        return {key: value for key, value in given.items() if key not in known} if keeps else {}


def converted_parts(message: Json, at: int, trimmed: str = "") -> list[Json]:
    return [
        {"type": kind, "name": text} if kind == "tool_reference" else {"type": "text", "text": text.strip(trimmed)}
        for kind, text, _ in parts_of(message.get("content"), f"messages[{at}].content")
    ]


def optional_fields(message: Json, at: int, trimmed: str = "") -> Json:
    fields = {}
    for key in OPTIONAL_FIELDS:
        if not isinstance(value := message.get(key) or "", str):
            raise InvalidField(f"a message's {key} should be text", param=f"messages[{at}].{key}")
        if text := value.strip(trimmed) if key == "reasoning_content" else value:
            fields[key] = text
    return fields


def joined(parts: list[Json], separator: str) -> str:
    return separator.join(dropwhile(not_, (part["text"] for part in parts if "text" in part)))


def converted_tools(tools: list[Json]) -> list[Json]:
    written = []
    for tool, function in zip(tools, functions_of(tools), strict=True):
        fields: dict[str, Any] = {"name": function["name"], "description": function.get("description") or ""}
        fields["parameters"] = function.get("parameters", {})
        if function.get("defer_loading", tool.get("defer_loading")):
            fields["defer_loading"] = True
        written.append({"type": "function", "function": fields})
    return written

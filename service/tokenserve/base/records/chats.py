"""Chats as data sets hold them, in OpenAI's form or ShareGPT's, and the one form that both are turned into.

The forms are those of OpenAI's fine-tuning files, and of the readers in TRL, LLaMA-Factory and Axolotl.
"""

import re
from collections import deque
from collections.abc import Mapping
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

from tokenserve.base.fields import Json
from tokenserve.base.records.fields import plain_name
from tokenserve.base.records.json_values import parsed, unpacked
from tokenserve.errors import InvalidField, excerpt, listed

CHAT_NAMES = ("messages", "conversations", "conversation")
MEDIA_COLUMNS = ("images", "image", "videos", "audios")
# The columns of a chat's row that bear on its prompt.
CHAT_COLUMNS = ("system", "tools", "functions", "parallel_tool_calls", "chat_template_kwargs", *MEDIA_COLUMNS)
ROLES = {
    **{role: role for role in ("system", "developer", "user", "assistant", "tool")},
    "human": "user",
    "gpt": "assistant",
    "function_call": "assistant",
    "observation": "tool",
    "function": "tool",
}
LIST_OF_OBJECTS = re.compile(r"\s*\[\s*[{\]]")


class ChatCell(NamedTuple):
    """A chat as it was read. `place` is where, as in "line 3"."""

    messages: Any
    row: Mapping[str, Any]
    place: str

    def fields(self) -> Json:
        """Its messages, tools and options, as in a Chat Completions request. It raises InvalidField."""
        messages, row = _messages(self.messages), self.row
        fields: Json = {"messages": messages}
        if row.keys().isdisjoint(CHAT_COLUMNS):
            return fields
        if media := next((name for name in MEDIA_COLUMNS if row.get(name)), None):
            remedy = "put each image in its message, as a part of type image_url"
            raise InvalidField(f"the column {excerpt(media)} cannot be rendered", remedy=remedy)
        if (system := row.get("system")) and messages[0]["role"] != "system":
            messages.insert(0, {"role": "system", "content": system})
        if tools := _objects(row.get("tools") or [], "tools") or _objects(row.get("functions") or [], "functions"):
            fields["tools"] = [_as_function(tool) for tool in tools]
        if arguments := row.get("chat_template_kwargs"):
            fields["chat_template_kwargs"] = _parsed(arguments)
        if isinstance(parallel := row.get("parallel_tool_calls"), bool):
            fields["parallel_tool_calls"] = parallel
        return fields


class ChatCells(list[ChatCell | None]):
    """A batch of a column of chats. A null is None."""


def is_chat(value: Any, name: str) -> bool:
    """Whether a cell of the column of this name is meant as a list of messages, even if it is a faulty one.

    >>> is_chat('[{"from": "human", "value": "Hi"}]', "a"), is_chat('[{"ro', "messages"), is_chat('[{"a": 1}]', "a")
    (True, True, False)
    """
    has_usual_name = name.rpartition(".")[2].lower() in CHAT_NAMES
    if isinstance(value, str):
        if not LIST_OF_OBJECTS.match(value):
            return False
        value = [] if has_usual_name else _parsed(value)
    if not isinstance(value, list):
        return False
    if not value:
        return has_usual_name
    return isinstance(first := _parsed(value[0]), dict) and ("role" in first or {"from", "value"} <= first.keys())


@lru_cache(maxsize=256)
def chat_columns_among(names: tuple[str, ...]) -> dict[str, str]:
    """The name that each of CHAT_COLUMNS has in this row, whatever its letter case. An exact spelling wins."""
    by_plain_name = {plain_name(name): name for name in names}
    found = {column: column if column in names else by_plain_name.get(plain_name(column)) for column in CHAT_COLUMNS}
    return {column: name for column, name in found.items() if name}


def _parsed(value: Any) -> Any:
    return unpacked(value.strip()) if isinstance(value, str) else value


def _objects(value: Any, name: str) -> list[Json]:
    """The list may be a string of JSON, and so may each of its items."""
    if isinstance(items := _parsed(value), list):
        items = [item if type(item) is dict else _parsed(item) for item in items]
        if all(isinstance(item, dict) for item in items):
            return items
    raise InvalidField(f"its {name} are not a list of objects, or the JSON of one", param=name)


def _as_function(given: Json) -> Json:
    """ShareGPT's tools and calls, like OpenAI's older ones, are bare functions."""
    return given if "function" in given or "name" not in given else {"type": "function", "function": given}


def _messages(cell: Any) -> list[Json]:
    messages = [_message(given, at) for at, given in enumerate(_objects(cell, "messages"))]
    if not messages:
        raise InvalidField("the chat has no messages", param="messages")
    if any("tool_calls" in message for message in messages):
        _pair_calls_with_results(messages)
    return messages


def _message(given: Json, at: int) -> Json:
    if len(given) == 2 and type(given.get("content")) is str and given.get("role") in ("user", "assistant"):
        return given
    # A table gives every message the keys of all the others, as nulls.
    rest = {key: value for key, value in given.items() if value is not None}
    speaker = rest.pop("role" if "role" in rest else "from", None)
    content = rest.pop("content" if "content" in rest else "value", None)
    if not isinstance(speaker, str) or speaker not in ROLES:
        has = "no role" if speaker is None else f"the unknown role {excerpt(speaker)}"
        raise InvalidField(f"message {at + 1} has {has}", remedy=f"the roles are {listed(list(ROLES))}")
    calls = rest.pop("tool_calls", None) or rest.pop("function_call", None)
    if speaker == "function_call":
        calls, content = content or "", ""
    elif not calls:
        calls = None
        if content is None and rest.keys().isdisjoint(("refusal", "reasoning", "reasoning_content", "thinking")):
            raise InvalidField(f"message {at + 1} has no content or value")
    message = {"role": ROLES[speaker], "content": content, **rest}
    if calls is not None:
        calls = [calls] if isinstance(calls := _parsed(calls), dict) else calls
        message["tool_calls"] = [_call(call, at) for call in _objects(calls, f"calls in message {at + 1}")]
    if "role" not in given:
        return message
    return {key: message[key] for key in given if key in message} | message  # A template may write it out as JSON.


def _call(given: Json, at: int) -> Json:
    call = _as_function({key: value for key, value in given.items() if value is not None})
    if not isinstance(function := call.get("function"), dict) or not isinstance(function.get("name"), str):
        raise InvalidField(f"a call in message {at + 1} names no function")
    # A server renders such arguments as {}, which would lose them from the data.
    arguments = function.get("arguments") or {}
    if not isinstance(parsed(arguments) if isinstance(arguments, str) else arguments, dict):
        raise InvalidField(f"the arguments of a call in message {at + 1} are not a JSON object")
    if "parameters" in function and not arguments:
        raise InvalidField(f"a call in message {at + 1} has parameters", remedy="name them arguments")
    return call | {"function": function | {"arguments": arguments}}


def _pair_calls_with_results(messages: list[Json]) -> None:
    """Some formats find a result's call by its id, and ShareGPT has none. Mistral's takes nine letters and digits."""
    numbers = count(1)
    unanswered: deque[str] = deque()
    for message in messages:
        if message["role"] == "user":
            unanswered.clear()
        for call in message.get("tool_calls", ()):
            if "id" not in call:
                call["id"] = f"call{next(numbers):05}"
                unanswered.append(call["id"])
        if message["role"] == "tool" and unanswered:
            message.setdefault("tool_call_id", unanswered.popleft())

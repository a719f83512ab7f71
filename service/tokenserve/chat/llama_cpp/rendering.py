"""Prepares a chat's messages and variables as llama.cpp build 9222 does, and leaves a final answer open."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import dropwhile, takewhile
from operator import eq, not_
from typing import Any

from tokenserve.chat.environment import strftime_now
from tokenserve.chat.kernels.json_reader import JsonReader
from tokenserve.chat.kernels.json_writer import to_json
from tokenserve.chat.limits import MAX_ARGUMENT_VALUES, Limits
from tokenserve.chat.llama_cpp.environment import environment
from tokenserve.chat.llama_cpp.habits import Habits, habits_of
from tokenserve.chat.parts import calls_of, functions_of, parsed_json, role_of, texts_of
from tokenserve.chat.template import ChatTemplate
from tokenserve.chat.value import Chat, Json
from tokenserve.errors import InvalidField

DATES = {"date_string": "%d %b %Y", "datetime": "%b %d %Y"}
KEPT_TEMPLATES = 64


@lru_cache(KEPT_TEMPLATES)
def _compiled(source: str) -> tuple[ChatTemplate, Habits]:
    template = ChatTemplate(source, environment)
    return template, habits_of(template)


def render_as_llama_cpp(source: str, chat: Chat, defaults: Mapping[str, Any], limits: Limits) -> str:
    (template, habits), reader = _compiled(source), JsonReader(limits, MAX_ARGUMENT_VALUES)
    messages = []
    for at, given in enumerate(chat.messages):
        limits.tick()
        messages.append(_message(given, at, habits, reader))
    roles = [message["role"] for message in messages[-2:]]
    if roles == ["assistant", "assistant"] and not chat.continue_final_message:
        raise InvalidField("a chat cannot end with two messages of the assistant", param="messages")
    final = messages.pop() if roles and (roles[-1] == "assistant" or chat.continue_final_message) else None
    if not habits.shows_system:
        _join_system_to_next(messages)
    variables = {name: strftime_now(format) for name, format in DATES.items()} | {"enable_thinking": True, **defaults}
    variables |= {**chat.template_arguments, "messages": messages}
    if chat.tools:
        variables["tools"] = [_tool(function) for function in functions_of(chat.tools)]
    if final or chat.add_generation_prompt:
        variables["add_generation_prompt"] = True
    prompt = template.render(variables, limits)
    if final is None:
        return prompt
    closed = template.render(variables | {"add_generation_prompt": False}, limits)
    return _continued(prompt, closed, chat.messages[-1], habits)


def _message(given: Json, at: int, habits: Habits, reader: JsonReader) -> Json:
    role, texts = role_of(given, at), texts_of(given.get("content"), f"messages[{at}].content")
    message: Json = {"role": "system" if role == "developer" and not habits.is_harmony else role}
    if habits.needs_parts:
        message["content"] = [{"type": "text", "text": text} for text in texts or [""]]
    else:
        message["content"] = _joined(texts, "\n")
    message |= {key: given[key] for key in ("reasoning_content", "name", "tool_call_id") if given.get(key)}
    if calls := calls_of(given, at):
        message["tool_calls"] = [_call(call, at, habits, reader) for call in calls]
        if habits.is_harmony and "reasoning_content" in message:
            message["thinking"] = message["reasoning_content"]
            del message["content"]
    return message


def _joined(texts: list[str], separator: str) -> str:
    return separator.join(dropwhile(not_, texts))


def _call(call: Json, at: int, habits: Habits, reader: JsonReader) -> Json:
    arguments = call["function"].get("arguments")
    if isinstance(arguments, str) and habits.takes_object_arguments:
        if (arguments := parsed_json(arguments, reader, ...)) is ...:
            raise InvalidField("a tool call's arguments are not JSON", param=f"messages[{at}].tool_calls")
    elif not isinstance(arguments, str) and not habits.takes_object_arguments:
        arguments = to_json(arguments, separators=(",", ":"))
    written = {"type": "function", "function": {"name": call["function"].get("name"), "arguments": arguments}}
    return written | {"id": call["id"]} if call.get("id") else written


def _tool(function: Json) -> Json:
    described = {"description": function.get("description") or "", "parameters": function.get("parameters", {})}
    return {"type": "function", "function": {"name": function["name"], **described}}


def _join_system_to_next(messages: list[Json]) -> None:
    if messages and messages[0]["role"] == "system":
        system = messages.pop(0)["content"]
        if messages:
            messages[0]["content"] = system + ("\n" if isinstance(system, str) else []) + messages[0]["content"]


def _continued(prompt: str, closed: str, final: Json, habits: Habits) -> str:
    """`prompt` ends by opening the assistant's turn, and `closed` is the same chat without that."""
    texts, reasoning = texts_of(final.get("content"), "messages"), final.get("reasoning_content") or ""
    has_parts = isinstance(final.get("content"), list) and texts
    if not (any(texts) or has_parts or reasoning or final.get("tool_calls")):
        return closed
    # llama.cpp takes the opening to start where the two part, even if that is in the middle of a special token.
    opening, content = prompt[sum(takewhile(bool, map(eq, prompt, closed))) :], _joined(texts, "\n\n")
    if habits.around_reasoning is None:
        return closed + opening + content
    start, end = habits.around_reasoning
    thought = f"{closed}{opening.partition(start)[0]}{start}{reasoning}"
    return thought if reasoning and not content else thought + end + content

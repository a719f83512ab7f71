"""Prepares a chat's messages and variables as llama.cpp build 9222 does, and leaves a final answer open."""

from collections.abc import Mapping
from typing import Any

from tokenserve.chat.environment import strftime_now
from tokenserve.chat.kernels.json_reader import JsonReader
from tokenserve.chat.kernels.json_writer import to_json
from tokenserve.chat.limits import MAX_ARGUMENT_VALUES, Limits
from tokenserve.chat.llama_cpp.habits import Habits, habits_of
from tokenserve.chat.parts import calls_of, functions_of, parsed_json, role_of, texts_of
from tokenserve.chat.template import ChatTemplate
from tokenserve.chat.value import Chat, Json
from tokenserve.errors import InvalidField

DATES = {"date_string": "%d %b %Y", "datetime": "%b %d %Y"}


def render_as_llama_cpp(template: ChatTemplate, chat: Chat, defaults: Mapping[str, Any], limits: Limits) -> str:
    habits, reader = habits_of(template), JsonReader(limits, MAX_ARGUMENT_VALUES)
    messages = []
    for at, given in enumerate(chat.messages):
        limits.tick()
        messages.append(_message(given, at, habits, template, reader))
    is_open = messages[-1]["role"] == "assistant" or chat.continue_final_message
    final = messages.pop() if is_open else None
    if final and final["role"] == "assistant" and messages and messages[-1]["role"] == "assistant":
        raise InvalidField("a chat cannot end with two messages of the assistant", param="messages")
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
    return _continued(prompt, closed, final, habits)


def _message(given: Json, at: int, habits: Habits, template: ChatTemplate, reader: JsonReader) -> Json:
    role, texts = role_of(given, at), texts_of(given.get("content"), f"messages[{at}].content")
    # Harmony's template is the only one that llama.cpp gives a developer's message as it is.
    message: Json = {"role": "system" if role == "developer" and "<|channel|>" not in template.source else role}
    if habits.needs_parts:
        message["content"] = [{"type": "text", "text": text} for text in texts or [""]]
    else:
        first_said = next((index for index, text in enumerate(texts) if text), 0)
        message["content"] = "\n".join(texts[first_said:]) if any(texts) else ""
    message |= {key: given[key] for key in ("reasoning_content", "name", "tool_call_id") if given.get(key)}
    if calls := calls_of(given, at):
        message["tool_calls"] = [_call(call, at, habits, reader) for call in calls]
    return message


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
    """`prompt` ends by opening the assistant's turn, and `closed` is the same without that."""
    content, reasoning = "\n".join(texts_of(final["content"], "messages")), final.get("reasoning_content", "")
    if habits.around_reasoning is None:
        return prompt + content
    start, end = habits.around_reasoning
    opening = prompt[len(closed) :].partition(start)[0]
    return f"{closed}{opening}{start}{reasoning}" + ("" if reasoning and not content else end + content)

"""One chat template, applied as llama.cpp's server applies it at commit f5e6915, which leaves a final answer open."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from tokenserve.base.budget import Budget
from tokenserve.chat.chat import Chat, Json
from tokenserve.chat.formats.jinja.environment import strftime_now
from tokenserve.chat.formats.jinja.template import ChatTemplate
from tokenserve.chat.formats.llama_cpp.capabilities import Capabilities, capabilities_of
from tokenserve.chat.formats.llama_cpp.environment import environment
from tokenserve.chat.formats.llama_cpp.families import Family
from tokenserve.chat.formats.llama_cpp.messages import (
    MessageConverter,
    converted_parts,
    converted_tools,
    joined,
    optional_fields,
)
from tokenserve.chat.formats.llama_cpp.reasoning_marks import shared_length
from tokenserve.chat.masks.trace import no_mask
from tokenserve.chat.parts import calls_of, role_of
from tokenserve.errors import InvalidField

DATES = {"date_string": "%d %b %Y", "datetime": "%b %d %Y"}
# Templates have several names for one switch. These are their values when old reasoning is kept.
KEEPING_REASONING = {
    "preserve_thinking": True,
    "clear_thinking": False,
    "truncate_history_thinking": False,
    "drop_thinking": False,
}
# llama.cpp takes this test out of gpt-oss's template, which would refuse an answer that quotes the channels.
HARMONY_TEST = (
    '{%- if "<|channel|>analysis<|message|>" in message.content or "<|channel|>final<|message|>" in message.content %}'
)


class LlamaCppTemplate(ChatTemplate):
    def __init__(self, source: str) -> None:
        super().__init__(source.replace(HARMONY_TEST, "{%- if false %}"), environment)
        self._own_source = source
        if self.time_formats is not None:
            self.time_formats |= {DATES[name] for name in DATES.keys() & self.variables}

    @cached_property
    def _capabilities(self) -> Capabilities:
        return capabilities_of(self)

    def prompt(self, chat: Chat, defaults: Mapping[str, Any], budget: Budget) -> str:
        capabilities, continues = self._capabilities, not chat.is_finished and _continues(chat)
        if continues and chat.trace:
            raise no_mask("llama.cpp writes an open answer without the template", "leave the last message closed")
        family, converter = capabilities.family, MessageConverter(self._own_source, capabilities, budget)
        variables = _variables(chat, defaults, capabilities)
        messages = converter.messages(chat.messages[:-1] if continues else chat.messages)
        variables["messages"] = family.adjusted(messages, variables) if family.adjusted else messages
        if chat.add_generation_prompt and not continues:
            prompt = self.render(variables | {"add_generation_prompt": True}, budget, chat.trace)
            return f"{prompt}{family.turn}" if family.turn_follows and prompt.endswith(family.turn_follows) else prompt
        closed = self.render(variables, budget, chat.trace)
        if family.last_ending and not chat.is_finished:
            closed = family.last_ending[1].join(closed.rsplit(family.last_ending[0], 1))
        if not continues:
            return closed
        final, at = chat.messages[-1], len(chat.messages) - 1
        parts, fields = converted_parts(final, at), optional_fields(final, at)
        has_content = bool(parts and (isinstance(final["content"], list) or parts[0]["text"]))
        if not has_content and not fields:
            return closed
        turn = family.turn if closed.endswith(family.turn_follows or "") else ""
        if turn is None:
            opened = self.render(variables | {"add_generation_prompt": True}, budget)
            # llama.cpp takes the turn to start where the two part, even if that is in the middle of a special token.
            turn = opened[shared_length(opened, closed) :]
            turn = turn.partition(family.reasoning_start)[0] if family.cuts_turn and family.reasoning_start else turn
        reasoning = fields.get("reasoning_content", "")
        content = joined(parts, "\n\n") if has_content or not reasoning else None
        return closed + turn + _open_answer(family, reasoning, content, variables)


def _continues(chat: Chat) -> bool:
    """Whether the last message is left open for the model to go on with."""
    last = len(chat.messages) - 1
    roles = [role_of(chat.messages[at], at) for at in (last, last - 1) if at >= 0]
    if roles == ["assistant", "assistant"] and not chat.continue_final_message:
        raise InvalidField("a chat cannot end with two messages of the assistant", param="messages")
    if roles[:1] == ["assistant"] and calls_of(chat.messages[last], last):
        raise InvalidField("a chat cannot end with tool calls; add their results", param="messages")
    return bool(roles) and (roles[0] == "assistant" or chat.continue_final_message)


def _variables(chat: Chat, defaults: Mapping[str, Any], capabilities: Capabilities) -> Json:
    effort, family = chat.reasoning_effort, capabilities.family
    variables: Json = {name: strftime_now(time_format) for name, time_format in DATES.items()}
    variables |= {"enable_thinking": family.thinks and effort != "none", "preserve_reasoning": True}
    if chat.tools:
        variables["tools"] = converted_tools(chat.tools)
    variables |= {**defaults, **chat.template_arguments}
    variables |= {name: defaults[name] for name in ("bos_token", "eos_token") if name in defaults}
    if effort == "none" and not capabilities.knows_effort_none:
        variables.pop("reasoning_effort", None)
    elif effort:
        variables["reasoning_effort"] = effort
    if family.shows_schema and (schema := _schema_of(chat.response_format or {})):
        variables["response_format"] = schema
    implied: Json = {}
    if isinstance(keeps := variables["preserve_reasoning"], bool):
        implied = {name: value == keeps for name, value in KEEPING_REASONING.items()}
    if isinstance(effort := variables.get("reasoning_effort"), str):
        variables["reasoning_effort"] = effort = (family.efforts or {}).get(effort, effort)
        implied |= {"reasoning_strength": effort} if effort else {}
    return implied | variables


def _schema_of(response_format: Json) -> object:
    """None if any text will do."""
    if (kind := response_format.get("type")) not in ("json_object", "json_schema"):
        return None
    holder = response_format.get("json_schema", response_format) if kind == "json_schema" else response_format
    return (isinstance(holder, dict) and holder.get("schema")) or {"type": "object"}


def _open_answer(family: Family, reasoning: str, content: str | None, variables: Json) -> str:
    """`content` is None if it is the reasoning that goes on."""
    start, end, effort = family.reasoning_start, family.reasoning_end, variables.get("reasoning_effort")
    if family.reasoning_by_effort and isinstance(effort, str) and variables["enable_thinking"] is not False:
        start, end = family.reasoning_by_effort.get(effort, (start, end))
    if not start or (not reasoning and family.without_reasoning):
        return (family.without_reasoning or "") + (content or "")
    return start + reasoning if content is None else start + reasoning + end + content

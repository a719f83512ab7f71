"""What a template can take. llama.cpp finds that out by trying it on small chats, and so does this."""

import re
from dataclasses import dataclass

from tokenserve.chat.limits import Limits
from tokenserve.chat.template import ChatTemplate
from tokenserve.chat.value import Json
from tokenserve.errors import TemplateRefused

MARK, OTHER_MARK = "FIRST_MARK", "SECOND_MARK"
HARMONY_CHANNEL = "<|channel|>"
PROBE_CHARS = 1 << 20
AROUND_REASONING = re.compile(rf"([<\[][^<\[\s]+\s*){MARK}(.*){OTHER_MARK}", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Habits:
    is_harmony: bool
    needs_parts: bool
    shows_system: bool
    takes_object_arguments: bool
    around_reasoning: tuple[str, str] | None  # Such as "<think>" and "</think>".


def habits_of(template: ChatTemplate) -> Habits:
    def rendered(*messages: Json, tools: tuple[Json, ...] = ()) -> str:
        variables = {"messages": list(messages), "tools": list(tools), "bos_token": "", "eos_token": ""}
        try:
            return template.render(variables | {"enable_thinking": True}, Limits(PROBE_CHARS, None))
        except TemplateRefused:
            return ""

    def said(role: str, text: str, as_parts: bool) -> Json:
        return {"role": role, "content": [{"type": "text", "text": text}] if as_parts else text}

    parts = MARK not in rendered(said("user", MARK, False)) and MARK in rendered(said("user", MARK, True))
    question = said("user", "Hi", parts)
    call = {"id": "call00001", "type": "function", "function": {"name": "f", "arguments": {"a": MARK}}}
    schema = {"type": "object", "properties": {"a": {"type": "string", "description": "A"}}, "required": ["a"]}
    tool = {"type": "function", "function": {"name": "f", "description": "F", "parameters": schema}}
    with_call = rendered(
        question,
        said("assistant", "", parts) | {"tool_calls": [call]},
        said("tool", "Done", parts) | {"name": "f", "tool_call_id": call["id"]},
        tools=(tool,),
    )
    with_thought = rendered(question, said("assistant", OTHER_MARK, parts) | {"reasoning_content": MARK})
    return Habits(
        is_harmony=HARMONY_CHANNEL in template.source,
        needs_parts=parts,
        shows_system=MARK in rendered(said("system", MARK, parts), question),
        takes_object_arguments=MARK in with_call,
        around_reasoning=_around_reasoning(template.source, with_thought),
    )


def _around_reasoning(source: str, with_thought: str) -> tuple[str, str] | None:
    if HARMONY_CHANNEL in source:
        return "<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"
    if found := AROUND_REASONING.search(with_thought):
        return found[1], found[2]
    # DeepSeek R1's template shows no reasoning, and only cuts it from old answers.
    return ("<think>", "</think>") if "content.split('</think>')" in source else None

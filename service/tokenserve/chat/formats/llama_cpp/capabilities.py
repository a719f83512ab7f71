"""What a template can take. llama.cpp tries it on small chats and watches what it reads, and so does this."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from tokenserve.base.budget import Budget
from tokenserve.base.fields import Json
from tokenserve.base.frozen import frozen
from tokenserve.chat.formats.jinja.template import ChatTemplate
from tokenserve.chat.formats.llama_cpp.families import Family, family_of
from tokenserve.chat.formats.llama_cpp.reasoning_marks import inferred_family
from tokenserve.errors import TemplateRefused

MARK = "PROBE_MARK"
PROBE_CHARS = 1 << 20
EFFORTS_BUT_NONE = ("minimal", "low", "medium", "high", "xhigh", "max", "unheard_of")
QUESTION = {"role": "user", "content": "Hi"}
SCHEMA = {"type": "object", "properties": {"a": {"type": "string", "description": "A"}}, "required": ["a"]}
TOOL = {"type": "function", "function": {"name": "f", "description": "F", "parameters": SCHEMA}}

ContentForm = Literal["text", "parts", "as given"]


@frozen
class Capabilities:
    content_form: ContentForm
    shows_system: bool
    takes_object_arguments: bool
    knows_effort_none: bool
    family: Family


def capabilities_of(template: ChatTemplate) -> Capabilities:
    probe = _Probe(template)
    known = family_of(template.source)
    form = "as given" if known and known.takes_any_content else probe.content_form()

    def in_its_form(messages: list[Json], **variables: Any) -> str | None:
        return probe.rendered([*map(_with_parts, messages)] if form == "parts" else messages, **variables)

    family = known or inferred_family(template.source, in_its_form, CALL, TOOL)
    return Capabilities(form, probe.shows_system(), probe.takes_object_arguments(), probe.knows_effort_none(), family)


def _with_parts(message: Json) -> Json:
    return message | {"content": [{"type": "text", "text": text}]} if (text := message["content"]) else message


class _Text(str):
    is_taken_for_list = False

    def __iter__(self) -> Iterator[str]:
        yield from ()  # A test of whether it is iterable goes no further than this.
        self.is_taken_for_list = True
        raise TypeError("llama.cpp cannot loop over a text")

    def __getitem__(self, key: Any) -> str:
        self.is_taken_for_list |= isinstance(key, int)
        return super().__getitem__(key)


class _Parts(list[Json]):
    is_taken_for_list = False

    def __iter__(self) -> Iterator[Json]:
        self.is_taken_for_list = True
        yield from super().__iter__()

    def __getitem__(self, key: Any) -> Any:
        self.is_taken_for_list |= isinstance(key, int)
        return super().__getitem__(key)


class _Message(dict[str, Any]):
    _is_content_read = False

    def __getitem__(self, key: str) -> Any:
        self._is_content_read |= key == "content"
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401 (this is that method)


class _Arguments(dict[str, str]):
    def copy(self) -> dict[str, str]:
        return {}


CALL = {"id": "call00001", "type": "function", "function": {"name": "f", "arguments": _Arguments(a=MARK)}}


@frozen
class _Probe:
    template: ChatTemplate

    def rendered(self, messages: list[Json], **variables: Any) -> str | None:
        try:
            given = {"messages": messages, "bos_token": "", "eos_token": "", **variables}
            return self.template.render(given, Budget(max_bytes=PROBE_CHARS))
        except TemplateRefused:
            return None

    def prompt(self, *messages: Json, **variables: Any) -> str | None:
        return self.rendered(list(messages), **{"tools": [], "add_generation_prompt": True} | variables)

    def content_form(self) -> ContentForm:
        text, parts = _Text(MARK), _Parts([{"type": "text", "text": MARK}])
        of_text, of_parts = (self.prompt({"role": "user", "content": content}) for content in (text, parts))
        takes_text = of_text is not None and (MARK in of_text or not text.is_taken_for_list)
        # To write the list out whole, as JSON or the like, is not to take it.
        is_shown = bool(re.search(rf"{MARK}(?![\"']\s*}})", of_parts or ""))
        takes_parts = text.is_taken_for_list or (parts.is_taken_for_list and is_shown)
        return "as given" if takes_text == takes_parts else "text" if takes_text else "parts"

    def shows_system(self) -> bool:
        self.prompt(system := _Message(role="system", content=MARK), QUESTION)
        return system._is_content_read

    def takes_object_arguments(self) -> bool:
        result = {"role": "tool", "content": "Done", "tool_call_id": CALL["id"]}
        # Some templates fail on an answer that has no reasoning.
        for answer in ({"role": "assistant"}, {"role": "assistant", "reasoning_content": ""}):
            turns = answer | {"content": "", "tool_calls": [CALL]}, result, answer | {"content": "It is done"}
            if (prompt := self.prompt(QUESTION, *turns, QUESTION, tools=[{"name": "tool", **TOOL}])) is not None:
                return MARK in prompt
        return False

    def knows_effort_none(self) -> bool:
        """Whether that effort gives a prompt that no other does."""
        if not {"reasoning_effort", "reasoning_strength"} & self.template.variables:
            return False
        of_none, *others = (
            self.prompt(QUESTION, enable_thinking=True, reasoning_effort=effort, reasoning_strength=effort)
            for effort in ("none", *EFFORTS_BUT_NONE)
        )
        return of_none is not None and of_none not in others

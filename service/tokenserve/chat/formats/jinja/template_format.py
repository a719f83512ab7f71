"""What the formats that apply a model's Jinja templates share, whichever server's way they apply them in."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Generic, TypeVar

from tokenserve.base.budget import Budget
from tokenserve.chat.chat import Chat, Json
from tokenserve.chat.formats.base import ChatFormat, no_template
from tokenserve.chat.formats.jinja.environment import strftime_now
from tokenserve.chat.formats.jinja.template import ChatTemplate, renders_late_system
from tokenserve.chat.formats.jinja.tracing import TemplateTrace
from tokenserve.chat.formats.jinja.turn_edges import TOOL, TurnEdges
from tokenserve.chat.masks.trace import Span
from tokenserve.chat.parts import check_ending
from tokenserve.engine.prompt import Prompt
from tokenserve.errors import InvalidField

TEMPLATE_NAMES = ("default", "tool_use")
RESERVED_ARGUMENTS = ("chat_template", "tokenize", "messages", "conversation")
KEPT_EDGES = 64
LONGEST_EDGES_KEY = 4096

T = TypeVar("T", bound=ChatTemplate)


class TemplateFormat(ChatFormat, Generic[T]):
    """A template writes its special tokens as text, so they are parsed in all of its prompt."""

    def __init__(self, compile: Callable[[str], T], sources: Mapping[str, str], defaults: Mapping[str, Any]) -> None:
        """`sources` are the templates by name, and `defaults` are their variables."""
        self._defaults = defaults
        self._templates = {name: compile(sources[name]) for name in TEMPLATE_NAMES if name in sources}
        found = [template.time_formats for template in self._templates.values()]
        self._time_formats = None if None in found else sorted(set().union(*filter(None, found)))
        self._edges: dict[str, TurnEdges] = {}

    def render_with_spans(self, chat: Chat, budget: Budget) -> tuple[Prompt, list[Span]]:
        traced, template = chat.copy(), self._template_for(chat)
        traced.trace = trace = TemplateTrace(chat.messages)
        prompt = self.render(traced, budget)
        if template.has_generation_tags:
            spans = trace.generated
        else:
            first = trace.given[0]
            system = str(first.get("content")) if template.switches and first["role"] == "system" else ""
            switches = " ".join([each for each in template.switches if each in system])
            render = partial(self._trial, chat, switches, budget)
            key = repr((chat.tools is None, chat.reasoning_effort, chat.template_arguments, switches))
            if (edges := self._edges.get(key)) is None:
                edges = TurnEdges(render, *(str(self._defaults.get(name) or "") for name in ("bos_token", "eos_token")))
                if len(self._edges) >= KEPT_EDGES:
                    self._edges.clear()
                if len(key) <= LONGEST_EDGES_KEY:
                    self._edges[key] = edges
            spans = edges.spans(trace, render, budget)
        return prompt, self._in_prompt(trace.without_untrained(spans), trace.text)

    def _in_prompt(self, spans: list[Span], rendered: str) -> list[Span]:
        """Where these spans of the template's output are in the prompt."""
        return spans

    def _trial(self, chat: Chat, switches: str, budget: Budget, messages: list[Json], prompts: bool) -> TemplateTrace:
        """Renders other messages with a chat's options, and with the switches that its system message has."""
        if switches:
            messages = [{"role": "system", "content": switches}, *(m for m in messages if m["role"] != "system")]
        trace = TemplateTrace(messages)
        trial = replace(chat, messages=messages, tools=None if chat.tools is None else [TOOL], trace=trace)
        trial.add_generation_prompt, trial.is_finished, trial.continue_final_message = prompts, not prompts, False
        self.render(trial, budget.renewed())
        return trace

    def cache_key(self) -> tuple[str, ...] | None:
        if not self._time_formats:
            return None if self._time_formats is None else ()
        try:
            return tuple(map(strftime_now, self._time_formats))
        except ValueError:  # A chat that reaches this call of strftime is refused when it is rendered.
            return None

    def shows_tools(self) -> bool:
        template = self._templates.get("tool_use") or self._templates["default"]
        return "tools" in template.variables

    @cached_property
    def takes_late_system(self) -> bool:
        return "default" in self._templates and renders_late_system(self._templates["default"].source)

    def _template_for(self, chat: Chat) -> T:
        """Refuses a chat that no template can be given."""
        template = self._templates.get("tool_use") if chat.tools is not None else None
        if (template := template or self._templates.get("default")) is None:
            raise no_template("this model has a chat template only for chats with tools")
        check_ending(chat)
        for name in RESERVED_ARGUMENTS if chat.template_arguments else ():
            if chat.template_arguments.get(name) is not None:
                raise InvalidField(f"chat_template_kwargs cannot set {name}", param="chat_template_kwargs")
        return template

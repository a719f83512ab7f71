"""The chat format of a model that has a Jinja template."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from tokenserve.base.clock import Clock
from tokenserve.chat.chat import Chat, Json
from tokenserve.chat.formats.base import ChatFormat, NoFormat
from tokenserve.chat.formats.jinja.environment import strftime_now
from tokenserve.chat.formats.jinja.messages import prepare_messages, prepare_tools
from tokenserve.chat.formats.jinja.template import ChatTemplate, renders_late_system
from tokenserve.chat.formats.llama_cpp.rendering import render_as_llama_cpp
from tokenserve.chat.limits import Limits
from tokenserve.chat.parts import check_ending
from tokenserve.engine.prompt import ParsedText, Prompt
from tokenserve.errors import InvalidField, TemplateRefused

# transformers finds where the last message ends by this mark, and templates that trim text see it.
CONTINUE_MARK = "CONTINUE_FINAL_MESSAGE_TAG "
RESERVED_ARGUMENTS = ("chat_template", "tokenize", "messages", "conversation")


class JinjaFormat(ChatFormat):
    """A template writes its special tokens as text, so its prompt is one parsed segment."""

    def __init__(self, sources: Mapping[str, str], defaults: Mapping[str, Any]) -> None:
        """`sources` are the templates by name: "default" and perhaps "tool_use". `defaults` are their variables."""
        self._defaults = defaults
        self._templates = {name: ChatTemplate(sources[name]) for name in ("default", "tool_use") if name in sources}
        self.variables = set().union(*(template.variables for template in self._templates.values()))
        formats = [template.time_formats for template in self._templates.values()]
        self._time_formats = None if None in formats else sorted(set().union(*filter(None, formats)))

    def render(self, chat: Chat, max_chars: int, clock: Clock | None = None) -> Prompt:
        template = self._templates.get("tool_use") if chat.tools is not None else None
        if (template := template or self._templates.get("default")) is None:
            return NoFormat("this model has a chat template only for chats with tools").render(chat, max_chars)
        _check(chat)
        limits = Limits(max_chars, clock)
        if chat.sent_as == "llama.cpp":
            return Prompt((ParsedText(render_as_llama_cpp(template.source, chat, self._defaults, limits)),))
        messages = prepare_messages(chat, template.wants_parts, template.knows_developer, limits)
        variables = self._variables(chat, messages)
        if chat.continue_final_message:
            if not template.mentions_content:
                raise TemplateRefused("the template never names content, so none can be continued", param="messages")
            final = _mark_end(messages[-1])
            text = _up_to_mark(template.render(variables, limits), final)
        else:
            text = template.render(variables, limits)
        return Prompt((ParsedText(text),))

    def circumstances(self) -> tuple[str, ...] | None:
        if not self._time_formats:
            return None if self._time_formats is None else ()
        try:
            return tuple(map(strftime_now, self._time_formats))
        except ValueError:  # A chat that reaches this format is refused when it is rendered.
            return None

    def shows_tools(self) -> bool:
        template = self._templates.get("tool_use") or self._templates["default"]
        return "tools" in template.variables

    def shows_documents(self) -> bool:
        return "documents" in self.variables

    @cached_property
    def takes_late_system(self) -> bool:
        return "default" in self._templates and renders_late_system(self._templates["default"].source)

    def _variables(self, chat: Chat, messages: list[Json]) -> Json:
        variables = {"tools": None, "documents": None, **chat.arguments_over(self._defaults)}
        variables.update(messages=messages, add_generation_prompt=chat.add_generation_prompt)
        if chat.tools is not None and chat.template_arguments.get("tools") is None:
            variables["tools"] = prepare_tools(chat.tools)
        return variables


def _check(chat: Chat) -> None:
    if not chat.messages and chat.sent_as != "llama.cpp":
        raise InvalidField("messages is empty", param="messages")
    check_ending(chat)
    for name in RESERVED_ARGUMENTS:
        if chat.template_arguments.get(name) is not None:
            raise InvalidField(f"chat_template_kwargs cannot set {name}", param="chat_template_kwargs")


def _mark_end(message: Json) -> str:
    """Puts the mark after the message's last text, and returns that text."""
    if isinstance(content := message["content"], list) and not any("text" in part for part in content):
        raise InvalidField("the final message has no text to continue", param="messages")
    holder, key = message, "content"
    if isinstance(content, list):
        holder, key = next(part for part in reversed(content) if "text" in part), "text"
    text: str = holder[key]
    holder[key] += CONTINUE_MARK
    return text


def _up_to_mark(rendered: str, final_text: str) -> str:
    end = rendered.rfind(CONTINUE_MARK.strip())
    if end < 0 or final_text.strip() not in rendered:
        raise TemplateRefused("the template leaves out the final message, so it cannot be continued", param="messages")
    # A template that trimmed the mark's own space would have trimmed the message's too.
    return rendered[:end] if rendered.startswith(CONTINUE_MARK, end) else rendered[:end].rstrip()

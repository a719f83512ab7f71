"""What the formats that apply a model's Jinja templates share, whichever server's way they apply them in."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Generic, TypeVar

from tokenserve.chat.chat import Chat
from tokenserve.chat.formats.base import ChatFormat, no_template
from tokenserve.chat.formats.jinja.environment import strftime_now
from tokenserve.chat.formats.jinja.template import ChatTemplate, renders_late_system
from tokenserve.chat.parts import check_ending
from tokenserve.errors import InvalidField

TEMPLATE_NAMES = ("default", "tool_use")
RESERVED_ARGUMENTS = ("chat_template", "tokenize", "messages", "conversation")

T = TypeVar("T", bound=ChatTemplate)


class TemplateFormat(ChatFormat, Generic[T]):
    """A template writes its special tokens as text, so they are parsed in all of its prompt."""

    def __init__(self, compile: Callable[[str], T], sources: Mapping[str, str], defaults: Mapping[str, Any]) -> None:
        """`sources` are the templates by name, and `defaults` are their variables."""
        self._defaults = defaults
        self._templates = {name: compile(sources[name]) for name in TEMPLATE_NAMES if name in sources}
        found = [template.time_formats for template in self._templates.values()]
        self._time_formats = None if None in found else sorted(set().union(*filter(None, found)))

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
        for name in RESERVED_ARGUMENTS:
            if chat.template_arguments.get(name) is not None:
                raise InvalidField(f"chat_template_kwargs cannot set {name}", param="chat_template_kwargs")
        return template

"""A chat format turns a chat into a prompt. This module says which one a model has."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from tokenserve.chat.value import Chat
from tokenserve.clock import Clock
from tokenserve.engine.prompt import Prompt
from tokenserve.errors import NoChatTemplate
from tokenserve.formats.model_files import ModelFiles


class ChatFormat(Protocol):
    def render(self, chat: Chat, max_chars: int, clock: Clock | None = None) -> Prompt: ...

    def circumstances(self) -> tuple[str, ...] | None:
        """What a prompt depends on just now beside its chat, such as the date. None if that cannot be told."""


@dataclass(frozen=True, slots=True)
class NoFormat:
    """Refuses every chat, and says why."""

    reason: str = "this model has no chat template"

    def render(self, chat: Chat, max_chars: int, clock: Clock | None = None) -> Prompt:
        remedy = "give tokenserve.load a template's file as chat_template, or encode plain text"
        raise NoChatTemplate(self.reason, remedy=remedy, param="messages")

    def circumstances(self) -> tuple[str, ...] | None:
        return ()


def chat_format_for(files: ModelFiles, variables: Mapping[str, Any]) -> ChatFormat:
    if files.why_not_jinja:
        return NoFormat(files.why_not_jinja)
    if not files.chat_templates.keys() & {"default", "tool_use"}:
        return NoFormat()
    # Jinja is slow to import, and many models have no template.
    from tokenserve.chat.jinja_format import JinjaFormat

    return JinjaFormat(files.chat_templates, variables)

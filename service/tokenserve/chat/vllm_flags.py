"""The settings of a vocabulary that stand for those of vLLM's flags that change a chat's ids."""

from dataclasses import replace

from tokenserve.catalog.vocabularies import VocabularySpec
from tokenserve.chat.chat import Chat
from tokenserve.chat.formats.base import ChatFormat


def flags_of(spec: VocabularySpec) -> tuple[object, ...]:
    """Empty if they all have their defaults."""
    flags = spec.reasoning_effort_map, spec.exclude_tools_when_tool_choice_none, spec.chat_template_content_format
    return () if flags == ({}, False, "auto") else flags


def format_with_flags(chat_format: ChatFormat, spec: VocabularySpec) -> ChatFormat:
    chat_format.effort_map = spec.reasoning_effort_map
    if spec.chat_template_content_format != "auto":
        chat_format.set_content_format(wants_parts=spec.chat_template_content_format == "openai")
    return chat_format


def chat_with_flags(chat: Chat, spec: VocabularySpec) -> Chat:
    if chat.reasoning_effort in spec.reasoning_effort_map:
        chat = replace(chat, reasoning_effort=spec.reasoning_effort_map[chat.reasoning_effort])
    # Harmony shows a Responses request's tools whatever the flag says.
    if chat.forbids_calls and spec.exclude_tools_when_tool_choice_none and not chat.is_itemized:
        chat = replace(chat, tools=None)
    return chat

"""A model's templates and special tokens, and a chat to put through them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tokenserve.chat.messages import Json, prepare_messages, prepare_tools
from tokenserve.errors import InvalidField, NoChatTemplate, TemplateRefused

# transformers finds where the last message ends by this mark, and templates that trim text see it.
CONTINUE_MARK = "CONTINUE_FINAL_MESSAGE_TAG "
RESERVED_ARGUMENTS = ("chat_template", "tokenize", "messages", "conversation")


@dataclass(frozen=True, slots=True)
class Chat:
    messages: list[Json]
    tools: list[Json] | None = None
    add_generation_prompt: bool = True
    continue_final_message: bool = False
    arguments: Mapping[str, Any] = field(default_factory=dict)
    reasoning_alias: bool = True  # Whether reasoning_content may stand for reasoning.


class ChatRenderer:
    def __init__(self, sources: Mapping[str, str], defaults: Mapping[str, Any], refusal: str | None = None) -> None:
        """`sources` are by name: "default" and perhaps "tool_use". `refusal` says why none may be used."""
        self._defaults, self._refusal = defaults, refusal
        self._templates = {}
        if sources and not refusal:
            from tokenserve.chat.template import ChatTemplate

            self._templates = {name: ChatTemplate(sources[name]) for name in ("default", "tool_use") if name in sources}

    @property
    def available(self) -> bool:
        return bool(self._templates)

    def render(self, chat: Chat, max_chars: int) -> str:
        template = self._templates.get("tool_use") if chat.tools is not None else None
        if (template := template or self._templates.get("default")) is None:
            reason = self._refusal or "this model has no chat template"
            raise NoChatTemplate(f"{reason}; send text, or have the operator set chat_template", param="messages")
        if not chat.messages:
            raise InvalidField("messages is empty", param="messages")
        if chat.add_generation_prompt and chat.continue_final_message:
            raise InvalidField("continue_final_message needs add_generation_prompt off", param="continue_final_message")
        if reserved := next((name for name in RESERVED_ARGUMENTS if name in chat.arguments), None):
            raise InvalidField(f"chat_template_kwargs cannot set {reserved}", param="chat_template_kwargs")
        messages = prepare_messages(chat.messages, template.wants_parts, template.knows_developer, chat.reasoning_alias)
        variables = {"tools": None, "documents": None, **self._defaults, **chat.arguments}
        variables |= {"messages": messages, "add_generation_prompt": chat.add_generation_prompt}
        if chat.tools is not None:
            variables["tools"] = prepare_tools(chat.tools)
        if not chat.continue_final_message:
            return template.render(variables, max_chars)
        final = _mark_end(messages[-1])
        prompt = template.render(variables, max_chars)
        if (end := prompt.rfind(CONTINUE_MARK.strip())) < 0 or final.strip() not in prompt:
            raise TemplateRefused(
                "the template leaves out the final message, so it cannot be continued", param="messages"
            )
        return prompt[:end] if prompt.startswith(CONTINUE_MARK, end) else prompt[:end].rstrip()


def _mark_end(message: Json) -> str:
    if message["content"] == []:
        raise InvalidField("the final message has no text to continue", param="messages")
    holder, key = (message, "content") if isinstance(message["content"], str) else (message["content"][-1], "text")
    text: str = holder[key]
    holder[key] += CONTINUE_MARK
    return text

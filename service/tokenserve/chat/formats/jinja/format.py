"""The chat format of a model that has a Jinja template, as vLLM and transformers apply it."""

from collections.abc import Callable, Mapping
from typing import Any

from tokenserve.base.budget import Budget
from tokenserve.chat.chat import Chat, Json
from tokenserve.chat.formats.base import ChatFormat, NoFormat
from tokenserve.chat.formats.jinja import sanitizing
from tokenserve.chat.formats.jinja.messages import prepare_messages, prepare_tools
from tokenserve.chat.formats.jinja.template import ChatTemplate
from tokenserve.chat.formats.jinja.template_format import TEMPLATE_NAMES, TemplateFormat
from tokenserve.engine.prompt import ParsedText, Prompt
from tokenserve.errors import InvalidField, InvalidVocabulary, TemplateRefused
from tokenserve.formats.end_tokens import END_TOKENS
from tokenserve.formats.model_files import ModelFiles

# transformers finds where the last message ends by this mark, and templates that trim text see it.
CONTINUE_MARK = "CONTINUE_FINAL_MESSAGE_TAG "


class JinjaFormat(TemplateFormat[ChatTemplate]):
    takes_images = True

    def __init__(
        self, sources: Mapping[str, str], defaults: Mapping[str, Any], token_check: sanitizing.TokenCheck | None = None
    ) -> None:
        super().__init__(ChatTemplate, sources, defaults)
        self.variables = set().union(*(template.variables for template in self._templates.values()))
        self._token_check, self._default_variables = token_check, {"tools": None, "documents": None, **defaults}

    def render(self, chat: Chat, budget: Budget) -> Prompt:
        template = self._template_for(chat)
        if not chat.messages:
            raise InvalidField("messages is empty", param="messages")
        if self._token_check:
            self._token_check(chat, chat.arguments_over(self._defaults), budget)
        messages = prepare_messages(chat, template.wants_parts, template.knows_developer, budget)
        variables = self._variables(chat, messages)
        if chat.continue_final_message:
            if not template.mentions_content:
                raise TemplateRefused("the template never names content, so none can be continued", param="messages")
            final = _mark_end(messages[-1])
            text = _up_to_mark(template.render(variables, budget, chat.trace), final)
        else:
            text = template.render(variables, budget, chat.trace)
        return Prompt((ParsedText(text),))

    def set_content_format(self, wants_parts: bool) -> None:
        for template in self._templates.values():
            template.wants_parts = wants_parts

    def shows_documents(self) -> bool:
        return "documents" in self.variables

    def _variables(self, chat: Chat, messages: list[Json]) -> Json:
        variables = chat.arguments_over(self._default_variables)
        variables["messages"], variables["add_generation_prompt"] = messages, chat.add_generation_prompt
        if chat.tools is not None and chat.template_arguments.get("tools") is None:
            variables["tools"] = chat.tools if chat.is_as_written else prepare_tools(chat.tools)
        return variables


def for_model(
    files: ModelFiles, variables: Mapping[str, Any], make: Callable[..., JinjaFormat] = JinjaFormat
) -> ChatFormat:
    if files.chat_templates.keys().isdisjoint(TEMPLATE_NAMES):
        if files.file_format == "tekken":
            return NoFormat("the folder has no chat template, nor the consolidated.safetensors of Mistral's own format")
        return NoFormat()
    token_check = sanitizing.TokenCheck(files) if files.config.get(sanitizing.SETTING) else None
    chat_format = make(files.chat_templates, variables, token_check)
    # A vocabulary with no config may not tell which tokens the operator's template needs.
    for name in END_TOKENS if files.chat_format.has_custom_template and not files.config else ():
        if name in chat_format.variables and name not in variables:
            raise InvalidVocabulary(
                f"the template uses {name}, and the vocabulary does not say which token that is",
                remedy=f'give {name} in chat_template_kwargs ("" if there is none), or load the model\'s folder',
            )
    return chat_format


def for_model_of_strings(files: ModelFiles, variables: Mapping[str, Any]) -> ChatFormat:
    """HY 4 VL's template loops over a message's parts, but vLLM gives it each message as one text all the same."""
    chat_format = for_model(files, variables)
    chat_format.set_content_format(wants_parts=False)
    return chat_format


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

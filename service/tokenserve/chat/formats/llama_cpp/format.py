"""The prompt that llama.cpp's server gives its model. It is a GGUF file's chat format, and /apply-template's."""

from collections.abc import Mapping
from typing import Any

from tokenserve.base.budget import Budget
from tokenserve.chat.chat import Chat
from tokenserve.chat.formats.base import ChatFormat, NoFormat
from tokenserve.chat.formats.jinja.template_format import TEMPLATE_NAMES, TemplateFormat
from tokenserve.chat.formats.llama_cpp.template import LlamaCppTemplate
from tokenserve.chat.masks.trace import Span
from tokenserve.engine.prompt import ParsedText, Prompt
from tokenserve.formats.end_tokens import added_end_ids, end_tokens_of
from tokenserve.formats.model_files import ModelFiles


class LlamaCppFormat(TemplateFormat[LlamaCppTemplate]):
    """If the file says to add a BOS or an EOS, the prompt has it once, whether or not the template writes it."""

    writes_own_bos = True
    reads_reasoning_content = True

    def __init__(self, files: ModelFiles, defaults: Mapping[str, Any]) -> None:
        super().__init__(LlamaCppTemplate, files.chat_templates, defaults)
        self._before, self._after = added_end_ids(files.pipeline)
        spellings = {**end_tokens_of(files.pipeline), **files.config}
        self._bos = (self._before and spellings.get("bos_token")) or ""
        self._eos = (self._after and spellings.get("eos_token")) or ""

    def render(self, chat: Chat, budget: Budget) -> Prompt:
        text = self._template_for(chat).prompt(chat, self._defaults, budget)
        return Prompt((*self._before, ParsedText(text.removeprefix(self._bos).removesuffix(self._eos)), *self._after))

    def _in_prompt(self, spans: list[Span], rendered: str) -> list[Span]:
        shift = len(self._before) - (len(self._bos) if rendered.startswith(self._bos) else 0)
        return [(start + shift, end + shift) for start, end in spans]


def for_model(files: ModelFiles, variables: Mapping[str, Any]) -> ChatFormat:
    return NoFormat() if files.chat_templates.keys().isdisjoint(TEMPLATE_NAMES) else LlamaCppFormat(files, variables)

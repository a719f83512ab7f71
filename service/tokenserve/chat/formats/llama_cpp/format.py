"""The chat format of a GGUF file: the prompt that llama.cpp's server gives its model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tokenserve.base.clock import Clock
from tokenserve.chat.chat import Chat, Json
from tokenserve.chat.formats.jinja.format import JinjaFormat
from tokenserve.chat.formats.llama_cpp.ends import added_ids
from tokenserve.engine.prompt import ParsedText, Prompt
from tokenserve.formats.model_files import ModelFiles


class LlamaCppFormat(JinjaFormat):
    """If the file says to add a BOS or an EOS, the prompt has it once, whether or not the template writes it."""

    writes_own_bos = True

    def __init__(self, files: ModelFiles, defaults: Mapping[str, Any]) -> None:
        super().__init__(files.chat_templates, defaults)
        self._before, self._after = added_ids(files)
        self._bos = files.config["bos_token"] if self._before else ""
        self._eos = files.config["eos_token"] if self._after else ""

    def render(self, chat: Chat, max_chars: int, clock: Clock | None = None) -> Prompt:
        messages = chat.messages if chat.sent_as in ("openai-chat", "llama.cpp") else [*map(_renamed, chat.messages)]
        (segment,) = super().render(replace(chat, messages=messages, sent_as="llama.cpp"), max_chars, clock).segments
        assert isinstance(segment, ParsedText)
        text = segment.text.removeprefix(self._bos).removesuffix(self._eos)
        return Prompt((*self._before, ParsedText(text), *self._after))


def _renamed(message: Json) -> Json:
    return message | {"reasoning_content": message.get("reasoning")}

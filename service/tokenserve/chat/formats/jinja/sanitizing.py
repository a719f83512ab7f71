"""The chat format of a model whose config sets sanitize_control_tokens."""

import re
from collections.abc import Mapping
from typing import Any

from tokenserve.base.clock import Clock
from tokenserve.chat.chat import Chat
from tokenserve.chat.formats.jinja.format import JinjaFormat
from tokenserve.chat.kernels.json_writer import to_json
from tokenserve.chat.kernels.output import collect
from tokenserve.chat.limits import Limits
from tokenserve.engine.prompt import Prompt
from tokenserve.errors import TemplateRefused, excerpt
from tokenserve.formats.model_files import ModelFiles

SETTING = "sanitize_control_tokens"


class SanitizingFormat(JinjaFormat):
    """transformers then encodes an added token in a message as text, and vLLM as the token. Such a chat is refused."""

    def __init__(self, files: ModelFiles, defaults: Mapping[str, Any]) -> None:
        super().__init__(files.chat_templates, defaults)
        in_json = (to_json(token.content)[1:-1] for token in files.pipeline.added_tokens)
        self._added_token = re.compile("|".join(map(re.escape, in_json)) or "(?!)")

    def render(self, chat: Chat, max_chars: int, clock: Clock | None = None) -> Prompt:
        if chat.sent_as != "llama.cpp" and chat.arguments_over(self._defaults).get(SETTING) is not False:
            given = [chat.messages, chat.tools, chat.documents, chat.template_arguments]
            if found := self._added_token.search(collect(map(to_json, given), Limits(max_chars, clock))):
                raise TemplateRefused(
                    f"the chat has the token {excerpt(found[0])}, and tokenserve cannot apply the model's {SETTING}",
                    remedy=f"set {SETTING} to false in chat_template_kwargs to get the token, as vLLM does",
                    param="messages",
                )
        return super().render(chat, max_chars, clock)

"""A check on the chats of a model whose config sets sanitize_control_tokens."""

import re
from collections.abc import Mapping
from typing import Any

from tokenserve.base.budget import Budget
from tokenserve.base.json.writer import to_json
from tokenserve.chat.chat import Chat
from tokenserve.chat.kernels.output import collect
from tokenserve.errors import TemplateRefused, excerpt
from tokenserve.formats.model_files import ModelFiles

SETTING = "sanitize_control_tokens"


class TokenCheck:
    """transformers then encodes an added token in a message as text, and vLLM as the token. Such a chat is refused."""

    def __init__(self, files: ModelFiles) -> None:
        in_json = (to_json(token.content)[1:-1] for token in files.pipeline.added_tokens)
        self._added_token = re.compile("|".join(map(re.escape, in_json)) or "(?!)")

    def __call__(self, chat: Chat, arguments: Mapping[str, Any], budget: Budget) -> None:
        if arguments.get(SETTING) is not False:
            given = [chat.messages, chat.tools, chat.documents, chat.template_arguments]
            if found := self._added_token.search(collect(map(to_json, given), budget)):
                raise TemplateRefused(
                    f"the chat has the token {excerpt(found[0])}, and tokenserve cannot apply the model's {SETTING}",
                    remedy=f"set {SETTING} to false in chat_template_kwargs to get the token, as vLLM does",
                    param="messages",
                )

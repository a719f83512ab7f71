"""Kimi's chat formats: the model's template, and what its own tokenizer class does around that."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from tokenserve.base.budget import Budget
from tokenserve.chat.chat import Chat, Json
from tokenserve.chat.formats.base import ChatFormat, control_ids
from tokenserve.chat.formats.jinja.format import JinjaFormat, for_model
from tokenserve.engine.prompt import ParsedText, Prompt
from tokenserve.errors import UnsupportedContent
from tokenserve.formats.kimi import LONGEST_RUN, RESERVED_PREFIX
from tokenserve.formats.model_files import ModelFiles

SEARCHED_CHARS = 1 << 14  # A search holds the GIL, so each is kept short.


class KimiFormat(JinjaFormat):
    """Kimi's class cuts a long text at fixed lengths, but transformers gives it only what is between named tokens.

    So a long prompt is split at those tokens, and its lengths are counted from them.
    """

    def __init__(self, files: ModelFiles, *template_arguments: Any) -> None:
        super().__init__(*template_arguments)
        named = sorted((each for each in control_ids(files) if not each.startswith(RESERVED_PREFIX)), key=len)
        self._named_token = re.compile("|".join(map(re.escape, reversed(named))) or "(?!)")
        self._longest_token = max(map(len, named), default=0)

    def render(self, chat: Chat, budget: Budget) -> Prompt:
        prompt = super().render(chat, budget)
        (whole,) = prompt.segments
        if not isinstance(whole, ParsedText) or len(whole.text) <= LONGEST_RUN:
            return prompt
        return Prompt(tuple(map(ParsedText, self._slices(whole.text, budget))))

    def _slices(self, text: str, budget: Budget) -> Iterator[str]:
        """Each is too short to be cut, or else is all that stands between two tokens."""
        start = end = 0
        for edge in self._token_edges(text, budget):
            if edge - start > LONGEST_RUN and end > start:
                yield text[start:end]
                start = end
            end = edge
        yield text[start:]

    def _token_edges(self, text: str, budget: Budget) -> Iterator[int]:
        at = 0
        while at < len(text):
            budget.tick()
            limit = at + SEARCHED_CHARS
            found = self._named_token.search(text, at, limit + self._longest_token)
            if found and found.start() < limit:
                yield from found.span()
                at = found.end()
            else:
                at = limit
        yield len(text)


class Kimi25Format(KimiFormat):
    def _variables(self, chat: Chat, messages: list[Json]) -> Json:
        variables = {"thinking": True, **super()._variables(chat, messages)}
        if variables["tools"]:
            cause = "from K2.5 on, Kimi's own code writes a chat's tools as TypeScript, which tokenserve does not"
            raise UnsupportedContent(cause, remedy="leave out the tools", param="tools")
        return variables


def for_k2(files: ModelFiles, variables: Mapping[str, Any]) -> ChatFormat:
    return for_model(files, variables, partial(KimiFormat, files))


def for_k25(files: ModelFiles, variables: Mapping[str, Any]) -> ChatFormat:
    return for_model(files, variables, partial(Kimi25Format, files))

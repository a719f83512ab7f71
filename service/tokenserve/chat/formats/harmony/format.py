"""Writes a chat in Harmony, as vLLM 0.35 does."""

import os
from collections.abc import Iterator, Mapping
from datetime import date
from itertools import groupby
from typing import Any

from tokenserve.base.budget import Budget
from tokenserve.chat.chat import Chat
from tokenserve.chat.formats.base import ChatFormat, control_ids, prompt_of
from tokenserve.chat.formats.harmony.turns import INSTRUCTING_ROLES, Turn, instructions, texts_in, turns_of
from tokenserve.chat.formats.harmony.typescript import declarations
from tokenserve.chat.kernels.output import join
from tokenserve.chat.masks.trace import counted
from tokenserve.chat.parts import functions_of
from tokenserve.engine.prompt import Prompt
from tokenserve.errors import InvalidField, excerpt
from tokenserve.formats.model_files import ModelFiles

CONTROL_TOKENS = ("<|start|>", "<|channel|>", "<|message|>", "<|end|>", "<|call|>")
EFFORTS = ("low", "medium", "high")
SYSTEM = """You are ChatGPT, a large language model trained by OpenAI.
Knowledge cutoff: 2024-06
Current date: {today}

Reasoning: {effort}

# Valid channels: analysis, commentary, final. Channel must be included for every message."""
CHANNEL_OF_CALLS = "\nCalls to these tools must go to the commentary channel: 'functions'."


class HarmonyFormat(ChatFormat):
    """Unless the chat is finished, the prompt ends by opening the assistant's turn, whatever its options say."""

    writes_own_bos = True
    skips_length_rules = True
    wraps_grammars = True
    takes_items = True
    reads_reasoning_content = True

    def __init__(self, files: ModelFiles, variables: Mapping[str, Any]) -> None:
        ids = control_ids(files, *CONTROL_TOKENS)
        self._start, self._channel, self._message, self._end, self._call = (ids[each] for each in CONTROL_TOKENS)
        self._return = ids.get("<|return|>", self._end)

    def render(self, chat: Chat, budget: Budget) -> Prompt:
        return prompt_of(counted(chat.trace, self._pieces(chat)), budget)

    def cache_key(self) -> tuple[str, ...]:
        return (_today(),)

    def _pieces(self, chat: Chat) -> Iterator[int | str]:
        is_instructed = bool(chat.messages) and chat.messages[0].get("role") in INSTRUCTING_ROLES
        texts = texts_in(chat, 0) if is_instructed else []
        given = "".join(texts) if texts else None
        turns = [*_preamble(chat, given), *turns_of(chat, first=int(is_instructed))]
        returning = turns[-1] if chat.is_finished and turns[-1].channel == "final" else None
        for message, run in groupby(turns, lambda turn: turn.message):
            pieces = self._written(run, returning)
            if chat.trace and message is not None:
                pieces = chat.trace.turn(pieces, [message], header=1 + len("assistant"))
            yield from pieces
        if not chat.is_finished:
            yield from (self._start, "assistant")

    def _written(self, turns: Iterator[Turn], returning: Turn | None) -> Iterator[int | str]:
        for turn in turns:
            yield from self._header(turn)
            yield from turn.texts
            yield self._call if turn.is_call else self._return if turn is returning else self._end

    def _header(self, turn: Turn) -> tuple[int | str, ...]:
        if turn.channel is None:
            return self._start, turn.author, self._message
        if turn.recipient is None:
            return self._start, turn.author, self._channel, turn.channel, self._message
        if turn.is_call:
            return self._start, f"assistant to={turn.recipient}", self._channel, f"{turn.channel} json", self._message
        return self._start, f"functions.{turn.author}", self._channel, f"{turn.channel} to=assistant", self._message


def _preamble(chat: Chat, given_instructions: str | None) -> Iterator[Turn]:
    effort = "medium" if chat.reasoning_effort is None else chat.reasoning_effort
    if effort not in EFFORTS:
        cause = f"this model has no reasoning effort {excerpt(effort)}"
        raise InvalidField(cause, remedy="ask for low, medium or high", param="reasoning_effort")
    yield Turn("system", [SYSTEM.format(today=_today(), effort=effort) + CHANNEL_OF_CALLS * bool(chat.tools)])
    sections = [] if given_instructions is None else [instructions(given_instructions)]
    if chat.tools:
        sections.append("# Tools\n\n## functions\n\n" + join(declarations(functions_of(chat.tools)), ""))
    if given_instructions or chat.tools:
        yield Turn("developer", ["\n\n".join(sections)])


def _today() -> str:
    return os.environ.get("VLLM_SYSTEM_START_DATE") or date.today().isoformat()

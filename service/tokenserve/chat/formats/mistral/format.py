"""Writes a chat in Mistral's format, as vLLM 0.35 does with mistral-common 1.13.

Version 1 has no control tokens but BOS and EOS, and no tools. Each later one changes the one before it:

    2   Turns and tools stand between control tokens. Calls before the last question are left out.
    3   All calls are kept, and have ids.
    7   A system message is a turn of its own, and a result is no longer JSON.
    11  A call is no longer JSON, though its arguments are. Results are sorted by their calls.
    13  The tools come before the first question, not the last. There are thoughts, and no ids.
    15  Settings follow the tools.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from tokenserve.base.budget import Budget
from tokenserve.base.json.reader import parsed_json
from tokenserve.base.json.writer import to_json
from tokenserve.chat.chat import Chat, Json
from tokenserve.chat.formats.base import ChatFormat, control_ids, prompt_of, refusal
from tokenserve.chat.formats.mistral.settings import check_rules, settings_for
from tokenserve.chat.formats.mistral.turns import BLANK_LINE, Picture, Thought, ToolCall, Turn, turns_of
from tokenserve.chat.masks.trace import assistant_turn, counted
from tokenserve.chat.parts import check_ending, functions_of
from tokenserve.engine.prompt import Prompt
from tokenserve.errors import InvalidVocabulary, excerpt
from tokenserve.formats.model_files import ModelFiles

# The control tokens that each version adds. Only the models that think have [THINK] and [/THINK].
TOKENS_SINCE = {
    1: "<s> </s>",
    2: "[INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_CALLS] [TOOL_RESULTS] [/TOOL_RESULTS]",
    3: "",
    7: "[SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]",
    11: "[ARGS] [CALL_ID]",
    13: "",
    15: "[MODEL_SETTINGS] [/MODEL_SETTINGS]",
}
VERSIONS = {f"v{number}": number for number in TOKENS_SINCE}

Pieces = Iterator[int | str]


class MistralFormat(ChatFormat):
    parses_plain_prompts = False
    writes_own_bos = True
    wraps_grammars = True
    loses_custom_tool_output = True
    reads_reasoning_content = True
    takes_images = True

    def __init__(self, files: ModelFiles, variables: Mapping[str, Any]) -> None:
        if (spec := files.chat_format).version not in VERSIONS:
            raise InvalidVocabulary(f"tokenserve lacks version {excerpt(spec.version)} of Mistral's chat format")
        self._version, self._rules = VERSIONS[spec.version], spec.settings
        check_rules(self._rules)
        needed = " ".join(spellings for since, spellings in TOKENS_SINCE.items() if since <= self._version)
        self._ids = control_ids(files, *needed.split())

    def render(self, chat: Chat, budget: Budget) -> Prompt:
        check_ending(chat)
        builder = _PromptBuilder(chat, self._version, self._ids, self._rules, budget)
        return prompt_of(counted(chat.trace, builder.pieces()), budget)

    def shows_tools(self) -> bool:
        return self._version > 1


class _PromptBuilder:
    def __init__(
        self, chat: Chat, version: int, ids: Mapping[str, int], rules: Mapping[str, Any], budget: Budget
    ) -> None:
        self._chat, self._version, self._ids, self._rules = chat, version, ids, rules
        self._budget = budget

    def pieces(self) -> Pieces:
        turns = turns_of(self._chat, self._version)
        self._check_last(turns)
        if self._chat.image_marker is not None:
            self._check_images(turns)
        if self._version < 7:
            turns = _with_system_in_question(turns, in_first=self._version == 1)
        questions = [at for at, turn in enumerate(turns) if turn.role == "user"] or [-1]
        with_tools = questions[0] if self._version >= 13 else questions[-1]
        yield self._ids["<s>"]
        for at, turn in enumerate(turns):
            if at == with_tools and self._version > 1:
                yield from self._tools_and_settings()
            if self._version == 2 and at < questions[-1] and (turn.calls or turn.role == "tool"):
                continue
            if turn.role == "assistant":
                is_open = at == len(turns) - 1 and not self._chat.is_finished
                yield from assistant_turn(self._chat.trace, self._assistant(turn, is_open), turn.messages)
            elif turn.role == "tool":
                yield from self._result(turn)
            elif turn.role == "system":
                yield from self._between("SYSTEM_PROMPT", *self._spoken(turn))
            elif self._version == 1:
                yield f"[INST] {turn.text} [/INST]"
            else:
                yield from self._between("INST", *self._shown(turn))

    def _check_images(self, turns: list[Turn]) -> None:
        if self._version < 3 or "[IMG]" not in self._ids:
            raise refusal("this version has no images")
        for turn in turns:
            if turn.has_images and turn.role != "user" and (turn.role != "tool" or self._version < 15):
                raise refusal(f"it has no place for an image in a message of the {turn.role}")
        order = [chunk.message for turn in turns for chunk in turn.chunks if isinstance(chunk, Picture)]
        if order != sorted(order):  # vLLM would pair each image with another's place.
            raise refusal("tool results that have images must be in the order of their calls")

    def _shown(self, turn: Turn) -> list[int | str]:
        """A turn's texts and images. Each image is one marker, which is later replaced by all its ids."""
        if self._chat.image_marker is None or turn.has_thoughts:
            return [turn.text]
        return [chunk if isinstance(chunk, str) else self._ids["[IMG]"] for chunk in turn.chunks]

    def _check_last(self, turns: list[Turn]) -> None:
        if not turns:
            raise refusal("there are none")
        if turns[-1].role == "assistant" and not (self._chat.continue_final_message or self._chat.is_finished):
            raise refusal("the last is the assistant's, and the request does not ask to continue it")
        if turns[-1].role != "assistant" and self._chat.continue_final_message:
            raise refusal("only a message of the assistant can be continued")

    def _between(self, name: str, *pieces: int | str) -> tuple[int | str, ...]:
        return self._ids[f"[{name}]"], *pieces, self._ids[f"[/{name}]"]

    def _tools_and_settings(self) -> Pieces:
        if self._chat.tools:
            yield from self._between("AVAILABLE_TOOLS", to_json([*map(_tool, functions_of(self._chat.tools))]))
        if self._version >= 15 and (settings := settings_for(self._chat, self._rules)):
            yield from self._between("MODEL_SETTINGS", to_json(settings))

    def _spoken(self, turn: Turn) -> Pieces:
        for chunk in turn.chunks:
            if not isinstance(chunk, Thought):
                yield str(chunk)
            elif self._version < 13 or not {"[THINK]", "[/THINK]"} <= self._ids.keys():
                raise refusal("this model does not think, so its messages can have no reasoning")
            else:
                yield from self._between("THINK", chunk.text)[: None if chunk.is_closed else -1]

    def _assistant(self, turn: Turn, is_open: bool) -> Pieces:
        if not (turn.chunks or turn.calls):
            raise refusal("an assistant's message has neither text nor tool calls")
        if turn.has_thoughts or self._version == 1:
            yield from self._spoken(turn)
        elif turn.chunks:
            yield turn.text.rstrip(" ")
        if turn.calls:
            if turn.chunks and self._version < 7:
                raise refusal("in this version, an assistant's message has either text or tool calls")
            yield from self._calls(turn.calls)
        if not is_open:
            yield self._ids["</s>"]

    def _calls(self, calls: list[ToolCall]) -> Pieces:
        self._check_takes_tools()
        if self._version < 11:
            yield from (self._ids["[TOOL_CALLS]"], to_json([*map(self._call_object, calls)]))
            return
        for call in calls:
            yield from (self._ids["[TOOL_CALLS]"], call.name)
            if self._version == 11 and call.id not in ("", "null"):
                yield from (self._ids["[CALL_ID]"], call.id)
            yield from (self._ids["[ARGS]"], to_json(self._arguments_of(call)))

    def _call_object(self, call: ToolCall) -> Json:
        written = {"name": call.name, "arguments": self._arguments_of(call)}
        return written | {"id": call.id} if self._version >= 3 and call.id not in ("", "null") else written

    def _result(self, turn: Turn) -> tuple[int | str, ...]:
        self._check_takes_tools()
        if self._version >= 13:
            return self._between("TOOL_RESULTS", *self._shown(turn))
        if self._version >= 7:
            return self._between("TOOL_RESULTS", turn.call_id, self._ids["[TOOL_CONTENT]"], turn.text)
        content = parsed_json(turn.text, self._budget, turn.text) if turn.text else {}
        if self._version == 3:
            return self._between("TOOL_RESULTS", to_json({"content": content, "call_id": turn.call_id}))
        return self._between("TOOL_RESULTS", to_json([{"name": turn.name, "content": content}]))

    def _arguments_of(self, call: ToolCall) -> object:
        """Anything but a JSON object stands for no arguments."""
        given = call.arguments
        arguments = parsed_json(given, self._budget, None) if isinstance(given, str) else given
        return arguments if isinstance(arguments, dict) else {}

    def _check_takes_tools(self) -> None:
        if self._version == 1:
            raise refusal("this version has no tools")


def _with_system_in_question(turns: list[Turn], in_first: bool) -> list[Turn]:
    """Before version 7, all system text goes in front of one question, and a chat always starts with a question."""
    system = BLANK_LINE.join(turn.text for turn in turns if turn.role == "system" and turn.has_content)
    turns = [turn for turn in turns if turn.role != "system"]
    if not turns or turns[0].role != "user":
        turns.insert(0, Turn("user", []))
    if system:
        question = next(turn for turn in (turns if in_first else reversed(turns)) if turn.role == "user")
        if question.has_images:  # Then the system text is tokenized on its own.
            question.chunks.insert(0, system + BLANK_LINE)
        else:
            question.chunks = [system + BLANK_LINE + question.text]
    return turns


def _tool(function: Json) -> Json:
    described = {"description": function.get("description") or "", "parameters": function.get("parameters") or {}}
    return {"type": "function", "function": {"name": function["name"], **described}}

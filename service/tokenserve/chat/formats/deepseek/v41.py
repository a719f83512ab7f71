"""DeepSeek 4.1's chat format, as vLLM 0.35 writes it.

It is version 4 with a token for system turns, a number for the effort, and tools that a result can bring in. A client's
text yields no added token, and its messages are read as they were sent, not as a template would be given them.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tokenserve.base.budget import Budget, tick
from tokenserve.base.fields import optional
from tokenserve.base.json.writer import to_json
from tokenserve.chat.chat import Chat, Json
from tokenserve.chat.formats.base import refusal
from tokenserve.chat.formats.deepseek import markup, turns
from tokenserve.chat.formats.deepseek.markup import Markup
from tokenserve.chat.formats.deepseek.segments import Segmenter
from tokenserve.chat.formats.jinja.messages import prepare_call, prepare_own_tools
from tokenserve.chat.kernels.output import join
from tokenserve.chat.masks.trace import assistant_turn
from tokenserve.chat.parts import calls_of, check_ending, parts_of, reasoning_of, role_of, unsupported
from tokenserve.engine.prompt import Prompt
from tokenserve.errors import InvalidField, excerpt
from tokenserve.formats.model_files import ModelFiles

BOS, EOS, SYSTEM, USER = map(Markup, (markup.BOS, markup.EOS, "<｜System｜>", markup.USER))
ASSISTANT, THINK, END_THINK = map(Markup, (markup.ASSISTANT, markup.THINK, markup.END_THINK))
RESULT, END_RESULT = Markup("<tool_result>"), Markup("</tool_result>")
DSML = markup.Dsml(" calls", " invoke", " parameter")
BEFORE_TOOLS, AFTER_TOOLS = map(Markup, turns.TOOLS.format_map(DSML.tags).split("{}"))
FOUND_TOOLS = "\n\n### Updated Tool Schemas\n\n"
RESPONSE_FORMAT = "\n\n## Response Format:\n\nYou MUST strictly adhere to the following schema to reply:\n"
EFFORT = "Reasoning Effort: {} (range 1-100, the higher the value, the more thorough the reasoning)\n\n"
EFFORTS = {"low": 50, "high": 75, "xhigh": 75, "max": 100}
# With these the model points into an image, so they stay tokens in what it has said.
GROUNDING = re.compile("<｜/?(?:ref|box|point|polygon)｜>")
ROLES = ("system", "developer", "user", "assistant", "tool")
PART_KINDS = ("text", "input_text", "output_text", "tool_reference")


class DeepSeek41Format(turns.InfillingFormat):
    writes_own_bos = True
    takes_late_system = True
    loses_custom_tool_output = True
    reads_reasoning_content = True
    prefers_null_reasoning = True

    def __init__(self, files: ModelFiles, defaults: Mapping[str, Any]) -> None:
        super().__init__(files, defaults)
        self._segmenter = Segmenter(files)

    def render(self, chat: Chat, budget: Budget) -> Prompt:
        check_ending(chat)
        return self._segmenter.prompt(self._texts(chat, budget), budget, chat.trace)

    def _texts(self, chat: Chat, budget: Budget) -> Iterator[str]:
        arguments = chat.arguments_over(self._defaults)
        messages = turns.merged([_message(chat, at, budget) for at in range(len(chat.messages))])
        for message in messages:
            if "members" in message and message["members"][0]["role"] == "user":
                message["tools"] = message["members"][0]["tools"]  # They are never shown, but they keep reasoning.
        if tools := markup.tools_for(chat, arguments):
            messages = _with_tools(messages, tools)
        if chat.continue_final_message and not (messages and messages[-1]["role"] == "assistant"):
            raise refusal("only a message of the assistant can be continued")
        effort, thinks = _effort(arguments.get("reasoning_effort")), turns.thinks(arguments)
        forgets = turns.forgets_reasoning(arguments, messages)
        if thinks and forgets:
            last = _last_asked(messages)
            messages = [each for at, each in enumerate(messages) if at >= last or each["role"] != "developer"]
        self._check_start(messages)
        yield BOS
        if messages and (thinks or messages[0]["role"] == "system"):
            yield from (SYSTEM, EFFORT.format(effort) if thinks else "")
        yield from _PromptBuilder(chat, messages, thinks, _last_asked(messages) if forgets else -1).texts()

    def _check_start(self, messages: list[Json]) -> None:
        """Only here do two texts of a client touch, and vLLM would find a token that they spell together."""
        if [each["role"] for each in messages[:2]] == ["system", "assistant"]:
            for after in (messages[1]["reasoning"], messages[1]["content"]):
                if token := self._segmenter.token_across(messages[0]["content"], after):
                    raise refusal(f"the end of the first and the start of the second spell the token {token}")


def _message(chat: Chat, at: int, budget: Budget) -> Json:
    budget.tick()
    given, param = chat.messages[at], f"messages[{at}].content"
    if (role := role_of(given, at)) not in ROLES:
        raise markup.unknown_role(given)
    parts = parts_of(given.get("content"), param)
    for index, (kind, _, _) in enumerate(parts):
        if kind not in PART_KINDS:
            raise unsupported(kind, f"{param}[{index}]")
    message = {key: given.get(key) for key in ("role", "tools", "response_format", "tool_call_id")}
    message["task"] = optional(given, "task", str, f"messages[{at}]")
    message["content"] = parts[0][1] if len(parts) == 1 else join([text for _, text, _ in parts], "\n\n")
    message["references"] = [name for kind, name, _ in parts if kind == "tool_reference"]
    if role == "assistant":
        message["reasoning"] = reasoning_of(given, at) or ""
        message["tool_calls"] = [prepare_call(call, chat, budget) for call in calls_of(given, at)]
    if (tools := message["tools"]) and not chat.keeps_key_order:
        message["tools"] = prepare_own_tools(tools)
        if message["tools"] is tools and isinstance(given.get("content"), list):
            raise refusal("vLLM loses the parts of a message whose own tools lack a type or have a null field")
    return message


def _with_tools(messages: list[Json], tools: Any) -> list[Json]:
    """A deferred tool is left out at the start. Any tool is described after each turn that refers to it."""
    schemas, listed = {}, []
    for function, tool in zip(markup.functions_in(tools), tools, strict=True):
        tick()
        schema = {key: value for key, value in function.items() if key != "defer_loading" and value is not None}
        if isinstance(function["name"], str):
            schemas[function["name"]] = schema
        if not (tool.get("defer_loading") or function.get("defer_loading")):
            listed.append({"function": schema})
    if not listed:
        raise InvalidField("this model needs at least one tool that has no defer_loading", param="tools")
    turns.give_tools(messages, listed)
    described, names = [], []
    for message, following in zip(messages, [*messages[1:], {}], strict=True):
        tick()
        described.append(message)
        names += [name for each in message.get("members", [message]) for name in each.get("references", ())]
        if names and following.get("role") != "user":
            if unknown := [name for name in names if name not in schemas]:
                raise refusal(f"one refers to the tool {excerpt(unknown[0])}, which is not among the tools")
            described.append({"role": "system", "content": "", "found_tools": [schemas[name] for name in names]})
            names = []
    return described


def _effort(given: object) -> int:
    if given is None or given == "none":
        return EFFORTS["high"]
    if type(given) is int and 1 <= given <= 100:
        return given
    if isinstance(given, str) and given in EFFORTS:
        return EFFORTS[given]
    cause = f"this model's reasoning effort is none, {', '.join(EFFORTS)}, or 1 to 100 in chat_template_kwargs"
    raise InvalidField(cause, param="reasoning_effort")


def _last_asked(messages: list[Json]) -> int:
    """The index of the last question, or -1. A late system message is one, and a turn of results alone is not."""
    for at in reversed(range(len(messages))):
        if _awaits_answer(messages[at], at) and any(
            each["role"] != "tool" for each in messages[at].get("members", [messages[at]])
        ):
            return at
    return -1


def _awaits_answer(message: Json, at: int) -> bool:
    return message["role"] in ("user", "developer") or (message["role"] == "system" and at > 0)


@dataclass(slots=True)
class _PromptBuilder:
    chat: Chat
    messages: list[Json]
    thinks: bool
    thinks_from: int  # Reasoning is shown only after the message with this index.

    def texts(self) -> Iterator[str]:
        call_order: dict[str, int] = {}
        for at, message in enumerate(self.messages):
            is_last = at == len(self.messages) - 1
            if message["role"] == "user":
                yield from _question(turns.in_call_order(message["members"], call_order))
            elif message["role"] == "assistant":
                is_continued = is_last and self.chat.continue_final_message
                yield from assistant_turn(self.chat.trace, self._assistant(message, at, is_continued))
                if calls := message["tool_calls"]:
                    call_order = turns.ranks_of(calls)
            else:
                yield from _instructions(message, at)
            if self.chat.add_generation_prompt if is_last else self.messages[at + 1]["role"] == "assistant":
                yield from self._handover(message, at, is_last)

    def _assistant(self, message: Json, at: int, is_continued: bool) -> Iterator[str]:
        reasoning, content, calls = message["reasoning"], message["content"], message["tool_calls"]
        answers_task = at > 0 and self.messages[at - 1].get("task") is not None
        if self.thinks and at > self.thinks_from and not answers_task:
            yield from _grounded(reasoning)
            if content or calls or not (is_continued and reasoning):
                yield END_THINK
        yield from _grounded(content)
        if calls:
            yield from DSML.block(calls)
        if not is_continued:
            yield EOS

    def _handover(self, message: Json, at: int, is_last: bool) -> Iterator[str]:
        """What stands between a message and the assistant's turn after it."""
        if (task := message.get("task")) is not None:
            yield Markup(turns.task_opening(task, self.thinks))
        elif _awaits_answer(message, at) or (is_last and message["role"] == "assistant"):
            yield from (ASSISTANT, THINK if self.thinks and at >= self.thinks_from else END_THINK)


def _instructions(message: Json, at: int) -> Iterator[str]:
    if message["role"] == "developer":
        if not message["content"]:
            raise refusal("a developer's message is empty")
        yield USER
    elif at:
        yield SYSTEM
    yield message["content"]
    if tools := message.get("tools"):
        yield from (BEFORE_TOOLS, markup.schema_lines(markup.functions_in(tools)), AFTER_TOOLS)
    if found := message.get("found_tools"):
        yield from (FOUND_TOOLS, markup.schema_lines(found))
    if schema := message.get("response_format"):
        yield from (RESPONSE_FORMAT, to_json(schema))


def _question(members: list[Json]) -> Iterator[str]:
    for at, member in enumerate(members):
        yield "\n\n" if at else USER
        yield from (RESULT, member["content"], END_RESULT) if member["role"] == "tool" else (member["content"],)


def _grounded(text: str) -> Iterator[str]:
    done = 0
    for found in GROUNDING.finditer(text):
        yield from (text[done : found.start()], Markup(found[0]))
        done = found.end()
    yield text[done:]

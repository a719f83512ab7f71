"""DeepSeek 4's chat format, as vLLM 0.35 writes it."""

from collections.abc import Iterator
from dataclasses import dataclass

from tokenserve.base.budget import Budget, tick
from tokenserve.chat.chat import Chat, Json
from tokenserve.chat.formats.base import refusal
from tokenserve.chat.formats.deepseek import markup, turns
from tokenserve.chat.formats.deepseek.markup import ASSISTANT, BOS, END_THINK, EOS, THINK, USER
from tokenserve.chat.formats.jinja.messages import prepare_messages
from tokenserve.chat.kernels.output import join
from tokenserve.chat.masks.trace import assistant_turn, counted
from tokenserve.engine.prompt import Prompt

DSML = markup.Dsml("tool_calls")
TOOLS = turns.TOOLS.format_map(DSML.tags)
HIGH_EFFORT = """Reasoning Effort: Absolute maximum with no shortcuts permitted.
You MUST be very thorough in your thinking and comprehensively decompose the problem to resolve the root cause, \
rigorously stress-testing your logic against all potential paths, edge cases, and adversarial scenarios.
Explicitly write out your entire deliberation process, documenting every intermediate step, considered alternative, \
and rejected hypothesis to ensure absolutely no assumption is left unchecked.

"""
MAX_EFFORT = """Reasoning Effort: Beyond maximum — exhaustive, relentless, and uncompromising.
You MUST reason with the utmost depth and rigor, leaving absolutely nothing to chance: exhaustively decompose the \
problem into its most fundamental components, trace every causal chain to its root, and resolve the underlying cause \
rather than any surface symptom.
Do not stop reasoning until you have independently verified the solution from multiple angles and are certain that no \
assumption remains unchecked and no error remains undiscovered.

"""
LOW_EFFORTS = ("minimal", "low", "medium")
REMINDER = "latest_reminder"


class DeepSeek4Format(turns.InfillingFormat):
    """Unless the chat is finished, its last message decides how the prompt ends, whatever its options say."""

    def render(self, chat: Chat, budget: Budget) -> Prompt:
        arguments = chat.arguments_over(self._defaults)
        messages = turns.merged(prepare_messages(chat, as_parts=True, knows_developer=True, budget=budget))
        if tools := markup.tools_for(chat, arguments):
            turns.give_tools(messages, tools)
        effort, thinks = arguments.get("reasoning_effort"), turns.thinks(arguments)
        forgets = turns.forgets_reasoning(arguments, messages)
        if thinks and forgets:
            last = markup.last_asked(messages)
            messages = [each for at, each in enumerate(messages) if at >= last or each["role"] != "developer"]
        heading = "" if not thinks or effort in LOW_EFFORTS else MAX_EFFORT if effort == "max" else HIGH_EFFORT
        builder = _PromptBuilder(chat, messages, thinks, markup.last_asked(messages) if forgets else -1)
        return markup.parsed_prompt(counted(chat.trace, builder.texts(heading)), budget)


@dataclass(slots=True)
class _PromptBuilder:
    chat: Chat
    messages: list[Json]
    thinks: bool
    thinks_from: int  # Reasoning is shown only after the message with this index.

    def texts(self, heading: str) -> Iterator[str]:
        yield BOS + heading * bool(self.messages)
        call_order: dict[str, int] = {}
        for at, message in enumerate(self.messages):
            tick()
            match message["role"]:
                case "system":
                    yield _text(message) + markup.tools_block(TOOLS, message)
                case "developer":
                    if not (text := _text(message)):
                        raise refusal("a developer's message is empty")
                    yield USER + text + markup.tools_block(TOOLS, message)
                case "user":
                    yield USER + join(map(_member, turns.in_call_order(message["members"], call_order)), "\n\n")
                case "assistant":
                    yield from assistant_turn(self.chat.trace, self._assistant(message, at))
                    if calls := message.get("tool_calls"):
                        call_order = turns.ranks_of(calls)
                case "latest_reminder":
                    yield f"<｜{REMINDER}｜>{_text(message)}"
                case _:
                    raise markup.unknown_role(message)
            is_last = at + 1 == len(self.messages)
            if not self.chat.is_finished if is_last else self.messages[at + 1]["role"] in ("assistant", REMINDER):
                yield self._handover(message, at)

    def _assistant(self, message: Json, at: int) -> Iterator[str]:
        answers_task = at > 0 and self.messages[at - 1].get("task") is not None
        if self.thinks and at > self.thinks_from and not answers_task:
            yield (message.get("reasoning") or "") + END_THINK
        yield _text(message)
        if calls := message.get("tool_calls"):
            yield from DSML.block(calls)
        yield EOS

    def _handover(self, message: Json, at: int) -> str:
        """What stands between a message and the assistant's turn after it."""
        if (task := message.get("task")) is not None:
            return turns.task_opening(task, self.thinks)
        if message["role"] in ("user", "developer", "system"):
            return ASSISTANT + (THINK if self.thinks and at >= self.thinks_from else END_THINK)
        return ""


def _member(message: Json) -> str:
    return _text(message) if message["role"] == "user" else f"<tool_result>{_text(message)}</tool_result>"


def _text(message: Json) -> str:
    if isinstance(content := message["content"], str):
        return content
    if message["role"] != "tool" and any(part["type"] != "text" for part in content):
        raise refusal("only a tool's result may refer to a tool")
    return "\n\n".join([part.get("text", "[Unsupported tool_reference]") for part in content])

"""DeepSeek 3.2's chat format, as vLLM 0.35 writes it."""

from collections.abc import Iterator
from dataclasses import dataclass

from tokenserve.base.budget import Budget, tick
from tokenserve.chat.chat import Chat, Json
from tokenserve.chat.formats.base import refusal
from tokenserve.chat.formats.deepseek import markup
from tokenserve.chat.formats.deepseek.markup import ASSISTANT, BOS, END_THINK, EOS, THINK, USER
from tokenserve.chat.formats.jinja.messages import prepare_messages
from tokenserve.chat.masks.trace import assistant_turn, counted
from tokenserve.chat.parts import check_ending
from tokenserve.engine.prompt import Prompt

DSML = markup.Dsml("function_calls")
TOOLS = """

## Tools
You have access to a set of tools you can use to answer the user's question.
You can invoke functions by writing a "<｜DSML｜function_calls>" block like the following as part of your reply to the \
user:
<｜DSML｜function_calls>
<｜DSML｜invoke name="$FUNCTION_NAME">
<｜DSML｜parameter name="$PARAMETER_NAME" string="true|false">$PARAMETER_VALUE</｜DSML｜parameter>
...
</｜DSML｜invoke>
<｜DSML｜invoke name="$FUNCTION_NAME2">
...
</｜DSML｜invoke>
</｜DSML｜function_calls>
String and scalar parameters should be specified as is without any escaping or quotes, while lists and objects should \
use JSON format. The "string" attribute should be set to "true" for string type parameters and "false" for other types \
(numbers, booleans, arrays, objects).
If the thinking_mode is enabled, then after function results you should strongly consider outputting a thinking block. \
Here is an example:
<｜DSML｜function_calls>
...
</｜DSML｜function_calls>
<function_results>
...
</function_results>
<think>...thinking about results</think>
Here are the functions available in JSONSchema format:
<functions>
{}
</functions>
"""


class DeepSeek32Format(markup.DeepSeekFormat):
    def render(self, chat: Chat, budget: Budget) -> Prompt:
        check_ending(chat)
        arguments = chat.arguments_over(self._defaults)
        messages = prepare_messages(chat, as_parts=False, knows_developer=True, budget=budget)
        if tools := markup.tools_for(chat, arguments):
            messages.insert(0, {"role": "system", "content": "", "tools": tools})
        thinks = bool(arguments.get("thinking") or arguments.get("enable_thinking"))
        builder = _PromptBuilder(chat, messages, thinks, markup.last_asked(messages))
        return markup.parsed_prompt(counted(chat.trace, builder.texts()), budget)


@dataclass(slots=True)
class _PromptBuilder:
    chat: Chat
    messages: list[Json]
    thinks: bool
    last_asked: int

    def texts(self) -> Iterator[str]:
        yield BOS
        caller = -1  # The latest message of the assistant. Before the first, vLLM takes the chat's last message.
        for at, message in enumerate(self.messages):
            tick()
            role, is_last = message["role"], at == len(self.messages) - 1
            if role == "tool":
                yield from self._result(message, at, at - caller, len(self.messages[caller].get("tool_calls", ())))
            elif role == "system":
                yield message["content"] + markup.tools_block(TOOLS, message)
            elif role in ("user", "developer"):
                yield USER + (message["content"] if role == "user" else _from_developer(message))
                if self.chat.add_generation_prompt or not is_last:
                    yield ASSISTANT + self._opening(at)
            elif role == "assistant":
                caller = at
                yield from assistant_turn(self.chat.trace, self._assistant(message, at, is_last))
                if is_last and self.chat.add_generation_prompt:
                    yield ASSISTANT + self._opening(at)
            else:
                raise markup.unknown_role(message)

    def _opening(self, at: int) -> str:
        """How the assistant's turn after this message starts. It thinks only after the last question."""
        return THINK if self.thinks and at >= self.last_asked else END_THINK

    def _result(self, message: Json, at: int, number: int, calls: int) -> Iterator[str]:
        """A result's `number` is its distance from the message that made the `calls`, whatever stands between."""
        if number > calls:
            raise refusal("a tool's result follows no call")
        if number == 1:
            yield "\n\n<function_results>"
        yield f"\n<result>{message['content']}</result>"
        if number == calls:
            yield "\n</function_results>\n\n" + self._opening(at)

    def _assistant(self, message: Json, at: int, is_last: bool) -> Iterator[str]:
        content, calls = message["content"], message.get("tool_calls")
        is_continued = is_last and self.chat.continue_final_message
        if self.thinks and at > self.last_asked:
            if not (message.get("reasoning") or calls or is_continued):
                raise refusal("with thinking on, an assistant's message after the last question needs reasoning")
            yield message.get("reasoning") or ""
            if content or calls or not is_continued:
                yield END_THINK
        yield content
        if calls:
            yield from DSML.block(calls)
        if not is_continued:
            yield EOS


def _from_developer(message: Json) -> str:
    if not message["content"]:
        raise refusal("a developer's message is empty")
    return f"{markup.tools_block(TOOLS, message)}\n\n# The user's message is: {message['content']}"

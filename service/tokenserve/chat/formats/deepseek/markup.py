"""What all versions share: their special tokens, and DSML, the markup of tool calls."""

from collections.abc import Iterator, Mapping
from typing import Any

from tokenserve.base.budget import Budget, tick
from tokenserve.base.fields import required
from tokenserve.base.json.writer import to_json
from tokenserve.chat.chat import Chat, Json
from tokenserve.chat.formats.base import ChatFormat, refusal, refusing_deep_nesting
from tokenserve.chat.formats.jinja.messages import prepare_tools
from tokenserve.chat.kernels.output import collect, join
from tokenserve.chat.parts import functions_of
from tokenserve.engine.prompt import ParsedText, Prompt
from tokenserve.errors import InvalidField, TemplateRefused, excerpt
from tokenserve.formats.model_files import ModelFiles

BOS, EOS = "<｜begin▁of▁sentence｜>", "<｜end▁of▁sentence｜>"
USER, ASSISTANT = "<｜User｜>", "<｜Assistant｜>"
THINK, END_THINK = "<think>", "</think>"


class DeepSeekFormat(ChatFormat):
    def __init__(self, files: ModelFiles, defaults: Mapping[str, Any]) -> None:
        self._defaults = defaults


def tools_for(chat: Chat, arguments: Mapping[str, Any]) -> object:
    return arguments["tools"] if "tools" in arguments else chat.tools and prepare_tools(chat.tools)


def tools_block(template: str, message: Json) -> str:
    return template.format(schema_lines(functions_in(tools))) if (tools := message.get("tools")) else ""


def functions_in(tools: object) -> list[Json]:
    if not isinstance(tools, list):
        raise InvalidField("tools should be a list of objects", param="tools")
    return functions_of(tools)


def schema_lines(functions: list[Json]) -> str:
    return join(map(to_json, functions), "\n")


class Markup(str):
    """A text of the format's own. Version 4.1 looks for added tokens only in these, and never in a client's text."""

    __slots__ = ()


class Dsml:
    """Writes tool calls. The versions differ in the names of its three tags."""

    def __init__(self, calls: str, invoke: str = "invoke", parameter: str = "parameter") -> None:
        self.tags = {"calls": calls, "invoke": invoke, "parameter": parameter}
        self._start, self._end = Markup(f"\n\n<｜DSML｜{calls}>\n"), Markup(f"</｜DSML｜{calls}>")
        self._start_call = Markup(f'<｜DSML｜{invoke} name="')
        self._end_call = Markup(f"</｜DSML｜{invoke}>\n")
        self._start_parameter = Markup(f'<｜DSML｜{parameter} name="')
        self._end_parameter = Markup(f"</｜DSML｜{parameter}>\n")

    def block(self, calls: list[Json]) -> Iterator[str]:
        yield self._start
        for call in calls:
            function = call["function"]
            yield self._start_call
            yield required(function, "name", str, "tool_calls") + ('">\n' if function["arguments"] else '">\n\n')
            for name, value in function["arguments"].items():
                tick()
                is_string, written = ("true", value) if isinstance(value, str) else ("false", to_json(value))
                yield self._start_parameter
                yield f'{name}" string="{is_string}">{written}'
                yield self._end_parameter
            yield self._end_call
        yield self._end


def last_asked(messages: list[Json]) -> int:
    """The index of the last message from the user or the developer, or -1."""
    return max((at for at, message in enumerate(messages) if message["role"] in ("user", "developer")), default=-1)


def unknown_role(message: Json) -> TemplateRefused:
    return refusal(f"it has no role {excerpt(message['role'])}")


def parsed_prompt(texts: Iterator[str], budget: Budget) -> Prompt:
    with refusing_deep_nesting():
        return Prompt((ParsedText(collect(texts, budget)),))

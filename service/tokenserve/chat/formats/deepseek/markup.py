"""What the two versions share: their special tokens, and DSML, the markup of tool calls."""

from collections.abc import Iterator, Mapping
from typing import Any

from tokenserve.base.budget import Budget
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
    if not (tools := message.get("tools")):
        return ""
    if not isinstance(tools, list):
        raise InvalidField("tools should be a list of objects", param="tools")
    return template.format(join(map(to_json, functions_of(tools)), "\n"))


def calls_block(tag: str, calls: list[Json]) -> Iterator[str]:
    yield f"\n\n<｜DSML｜{tag}>\n"
    for call in calls:
        function = call["function"]
        yield f'<｜DSML｜invoke name="{required(function, "name", str, "tool_calls")}">\n'
        yield join(map(_parameter, function["arguments"].items()), "\n")
        yield "\n</｜DSML｜invoke>\n"
    yield f"</｜DSML｜{tag}>"


def _parameter(member: tuple[str, object]) -> str:
    name, value = member
    is_string, written = ("true", value) if isinstance(value, str) else ("false", to_json(value))
    return f'<｜DSML｜parameter name="{name}" string="{is_string}">{written}</｜DSML｜parameter>'


def last_asked(messages: list[Json]) -> int:
    """The index of the last message from the user or the developer, or -1."""
    return max((at for at, message in enumerate(messages) if message["role"] in ("user", "developer")), default=-1)


def unknown_role(message: Json) -> TemplateRefused:
    return refusal(f"it has no role {excerpt(message['role'])}")


def parsed_prompt(texts: Iterator[str], budget: Budget) -> Prompt:
    with refusing_deep_nesting():
        return Prompt((ParsedText(collect(texts, budget)),))

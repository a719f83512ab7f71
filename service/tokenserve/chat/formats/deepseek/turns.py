"""What versions 4 and 4.1 share: how messages become turns, when the model thinks, and how it is told of tools."""

from collections.abc import Mapping
from typing import Any

from tokenserve.chat.chat import Json
from tokenserve.chat.formats.base import refusal
from tokenserve.chat.formats.deepseek.markup import ASSISTANT, END_THINK, THINK, DeepSeekFormat
from tokenserve.errors import excerpt

# It is filled in twice: with a version's tags, and then with a chat's schemas.
TOOLS = """

## Tools

You have access to a set of tools to help answer the user's question. You can invoke tools by writing a \
"<｜DSML｜{calls}>" block like the following:

<｜DSML｜{calls}>
<｜DSML｜{invoke} name="$TOOL_NAME">
<｜DSML｜{parameter} name="$PARAMETER_NAME" string="true|false">$PARAMETER_VALUE</｜DSML｜{parameter}>
...
</｜DSML｜{invoke}>
<｜DSML｜{invoke} name="$TOOL_NAME2">
...
</｜DSML｜{invoke}>
</｜DSML｜{calls}>

String parameters should be specified as is and set `string="true"`. For all other types (numbers, booleans, arrays, \
objects), pass the value in JSON format and set `string="false"`.

If thinking_mode is enabled (triggered by <think>), you MUST output your complete reasoning inside <think>...</think> \
BEFORE any tool calls or final response.

Otherwise, output directly after </think> with tool calls or final response.

### Available Tool Schemas

{{}}

You MUST strictly follow the above defined tool name and parameter schemas to invoke tool calls.
"""
TASKS = ("action", "query", "authority", "domain", "title", "read_url")


class InfillingFormat(DeepSeekFormat):
    def infill(self, prefix: str, suffix: str) -> str:
        return f"<｜fim▁begin｜>{prefix}<｜fim▁hole｜>{suffix}<｜fim▁end｜>"


def thinks(arguments: Mapping[str, Any]) -> bool:
    switches = [arguments[name] for name in ("thinking", "enable_thinking") if name in arguments]
    return arguments.get("reasoning_effort") != "none" and (not switches or any(switches))


def forgets_reasoning(arguments: Mapping[str, Any], messages: list[Json]) -> bool:
    """Whether the reasoning before the last question is left out. In a chat with tools it never is."""
    return bool(arguments.get("drop_thinking", True)) and not any(each.get("tools") for each in messages)


def task_opening(task: object, thinks: bool) -> str:
    if task not in TASKS:
        raise refusal(f"it has no task {excerpt(task)}")
    opening = ASSISTANT + (THINK if thinks else END_THINK) if task == "action" else ""
    return f"{opening}<｜{task}｜>"


def merged(messages: list[Json]) -> list[Json]:
    """A run of users' messages and tools' results becomes one user's message, whose `members` they are."""
    turns: list[Json] = []
    for message in messages:
        if message["role"] not in ("user", "tool"):
            turns.append(message)
        elif turns and "members" in turns[-1] and (message["role"] == "tool" or not turns[-1]["task"]):
            turns[-1]["members"].append(message)
        else:
            task = message.get("task") if message["role"] == "user" else None
            turns.append({"role": "user", "members": [message], "task": task})
    return turns


def give_tools(messages: list[Json], tools: object) -> None:
    if (system := next((message for message in messages if message["role"] == "system"), None)) is None:
        messages.insert(0, system := {"role": "system", "content": ""})
    system["tools"] = tools


def ranks_of(calls: list[Json]) -> dict[str, int]:
    return {_id(call, "id"): rank for rank, call in enumerate(calls) if _id(call, "id")}


def in_call_order(members: list[Json], call_order: Mapping[str, int]) -> list[Json]:
    """The results are sorted among their own places, and what the user said stays where it is."""
    results = [member for member in members if member["role"] == "tool"]
    ordered = iter(sorted(results, key=lambda result: call_order.get(_id(result, "tool_call_id"), 0)))
    return [next(ordered) if member["role"] == "tool" else member for member in members]


def _id(holder: Json, key: str) -> str:
    return value if isinstance(value := holder.get(key), str) else ""
